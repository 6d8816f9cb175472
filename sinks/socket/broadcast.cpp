#include <algorithm>
#include <list>

#include "base/log.hpp"
#include "sinks/socket/reader.hpp"
#include "sinks/socket/socket.hpp"

namespace kite {
namespace {

class BroadcastSocket final : public Sink {
 public:
  BroadcastSocket(const std::string& path, const SocketAccess& access, const SinkContext& context)
      : loop_(context.loop),
        host_(context.host),
        serve_timer_(loop_.timer([this] { serve(); })),
        listener_(loop_, path, access, [this](Fd socket) { welcome(std::move(socket)); }) {}

  SinkTraits traits() const override { return {.window = kWindow, .waits_for_consumer = true}; }

  std::unique_ptr<Attempt> deliver(const Delivery& delivery, Done done) override {
    if (readers_.empty()) {
      done(no_consumer());
    } else {
      lines_.push_back({delivery.line() + "\n", std::move(done)});
      if (!serve_timer_->active()) serve_timer_->start(Millis(0));
    }
    return nullptr;
  }

 private:
  static constexpr std::size_t kWindow = 256;

  struct Line {
    std::string text;
    Done done;
  };

  void welcome(Fd socket) {
    if (readers_.size() == kMaxSocketConsumers) {
      log::warn("a socket consumer was turned away: there are {} already", kMaxSocketConsumers);
      return;
    }
    serve();
    readers_.emplace_back(loop_, std::move(socket), read_by_someone_, [this] { serve(); });
    host_.available();
  }

  void serve() {
    const std::uint64_t end = first_line_ + lines_.size();
    std::vector<std::string_view> texts;
    texts.reserve(lines_.size());
    for (const Line& line : lines_) texts.emplace_back(line.text);
    for (SocketReader& reader : readers_) {
      reader.look();
      read_by_someone_ = std::max(read_by_someone_, reader.lines_read());
      while (reader.lines_written() < end &&
             reader.write(std::span(texts).subspan(reader.lines_written() - first_line_))) {
      }
    }
    readers_.remove_if([](const SocketReader& reader) { return reader.has_left(); });

    // A line stays until the slowest consumer has it too.
    std::uint64_t read_by_all = read_by_someone_;
    for (const SocketReader& reader : readers_)
      read_by_all = std::min(read_by_all, reader.lines_read());
    while (first_line_ < read_by_all) end_first_line(Verdict::delivered());
    while (readers_.empty() && !lines_.empty()) end_first_line(no_consumer());
    read_by_someone_ = std::max(read_by_someone_, first_line_);
  }

  void end_first_line(Verdict verdict) {
    lines_.front().done(std::move(verdict));
    lines_.pop_front();
    ++first_line_;
  }

  Loop& loop_;
  SinkHost& host_;
  std::deque<Line> lines_;
  /// The number of the first of `lines_`.
  std::uint64_t first_line_ = 0;
  std::uint64_t read_by_someone_ = 0;
  std::list<SocketReader> readers_;
  std::unique_ptr<Timer> serve_timer_;
  UnixListener listener_;
};

}  // namespace

std::unique_ptr<Sink> open_broadcast_socket(const std::string& path, const SocketAccess& access,
                                            const SinkContext& context) {
  return std::make_unique<BroadcastSocket>(path, access, context);
}

}  // namespace kite
