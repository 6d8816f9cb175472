#include <poll.h>
#include <sysexits.h>

#include <csignal>

#include "delivery/sink.hpp"
#include "event/variables.hpp"
#include "io/child.hpp"

namespace kite {
namespace {

Verdict verdict_for(const Exit& exit) {
  if (exit.succeeded()) return Verdict::delivered(exit.describe());
  if (exit.status == EX_TEMPFAIL) return Verdict::unavailable(exit.describe());
  if (exit.status == EX_DATAERR) return Verdict::rejected(exit.describe());
  return Verdict::failed(exit.describe());
}

bool stdout_is_closed() {
  pollfd output{STDOUT_FILENO, 0, 0};
  return poll(&output, 1, 0) > 0;
}

class Run final : public Attempt {
 public:
  Run(Loop& loop, Command command, std::function<void(const Exit&)> on_exit)
      : child_(loop, std::move(command), std::move(on_exit)) {}

  bool interrupt() override {
    child_.terminate();
    return true;
  }

 private:
  Child child_;
};

class ExecSink final : public Sink {
 public:
  ExecSink(const Setting& setting, const SinkContext& context)
      : loop_(context.loop), host_(context.host), script_(setting["command"].text()) {
    if (setting["batch"]) batch_window_ = setting["batch"].duration();
  }

  SinkTraits traits() const override {
    return {.batch_window = batch_window_, .sync_each_verdict = true};
  }

  std::unique_ptr<Attempt> deliver(const Delivery& delivery, Done done) override {
    return deliver_batch({&delivery, 1}, std::move(done));
  }

  std::unique_ptr<Attempt> deliver_batch(std::span<const Delivery> batch, Done done) override {
    Command command{shell_arguments(script_), event_variables(*batch.front().event)};
    Importance highest = Importance::low;
    for (const Delivery& delivery : batch) {
      command.input += delivery.line() + "\n";
      highest = std::max(highest, delivery.importance);
    }
    command.variables.emplace_back("KITE_IMPORTANCE", name_of(highest));
    command.variables.emplace_back("KITE_ATTEMPT", std::to_string(batch.front().attempt));
    return std::make_unique<Run>(
        loop_, std::move(command), [this, done = std::move(done)](const Exit& exit) {
          // Every later command would die the same way, and its event become a dead letter.
          constexpr int kShellSignalBase = 128;
          if ((exit.signal == SIGPIPE || exit.status == kShellSignalBase + SIGPIPE) &&
              stdout_is_closed())
            host_.finish();
          done(verdict_for(exit));
        });
  }

 private:
  Loop& loop_;
  SinkHost& host_;
  std::string script_;
  std::optional<Millis> batch_window_;
};

}  // namespace

SinkKind exec_sink() {
  return {{"exec",
           "Runs a command for each event, with the event on stdin.",
           {{.name = "command",
             .type = types::command(),
             .help = "Run by `sh -c`. Exit status 0 is delivered, 75 unavailable, 65 rejected.",
             .required = true},
            {"batch", types::duration(Millis(0)) | authority::over(Power::delivery),
             "Run once for all the events that arrive within this time, one a line."}},
           {},
           nullptr,
           Power::executor},
          open_sink<ExecSink>};
}

}  // namespace kite
