#include <climits>

#include "base/files.hpp"
#include "base/utf8.hpp"
#include "delivery/line_writer.hpp"

namespace kite {
namespace {

LineWriter::Result write_lines(const std::vector<std::string>& lines) {
  LineWriter::Result result;
  while (result.count < lines.size()) {
    // A pipe takes up to PIPE_BUF whole or not at all, so a stop never cuts a short line in two.
    std::string chunk = lines[result.count];
    std::size_t end = result.count + 1;
    while (end < lines.size() && chunk.size() + lines[end].size() <= PIPE_BUF)
      chunk += lines[end++];
    if (const int error = write_all(STDOUT_FILENO, chunk); error != 0) {
      result.trouble = error == EPIPE || error == ECONNRESET
                           ? Verdict::absent("stdout is closed")
                           : Verdict::unavailable("cannot write to stdout: " + errno_text(error));
      break;
    }
    result.count = end;
  }
  return result;
}

class StdoutSink final : public Sink {
 public:
  StdoutSink(const Setting& setting, const SinkContext& context)
      : json_(setting["json"].flag()),
        compact_(setting["compact"].flag()),
        host_(context.host),
        writer_(context.loop, write_lines) {}

  SinkTraits traits() const override { return {.window = LineWriter::kWindow}; }

  std::unique_ptr<Attempt> deliver(const Delivery& delivery, Done done) override {
    writer_.add(format(delivery), [this, done = std::move(done)](Verdict verdict) {
      if (verdict.will_announce) host_.finish();
      done(std::move(verdict));
    });
    return nullptr;
  }

 private:
  std::string format(const Delivery& delivery) const {
    if (json_ || delivery.in_envelope) return delivery.line();
    const std::string type = printable(delivery.event->type());
    const std::string summary = printable(delivery.event->attribute("kitesummary").value_or(""));
    if (compact_) return summary.empty() ? type : summary;
    return fmt::format("[{}] #{} {}{}{}", format_local_time(delivery.received_at, "%T"),
                       delivery.seq, type, summary.empty() ? "" : "  ", summary);
  }

  bool json_;
  bool compact_;
  SinkHost& host_;
  LineWriter writer_;
};

}  // namespace

SinkKind stdout_sink() {
  return {{"stdout",
           "Prints a line for each event.",
           {{"json", types::flag(), "Print the whole event. It wins over `compact`.", "false"},
            {"compact", types::flag(), "Print only the summary, or else the type.", "false"}}},
          open_sink<StdoutSink>};
}

}  // namespace kite
