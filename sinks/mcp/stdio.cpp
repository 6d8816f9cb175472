// The stdio transport: one client, which started kite, and one message a line.
#include <utility>

#include "base/log.hpp"
#include "sinks/mcp/server.hpp"
#include "sinks/mcp/standard_streams.hpp"

namespace kite::mcp {
namespace {

/// A probe speaks at once, so a client that is silent for this long is none.
constexpr Millis kSilenceWait{2000};
/// After the end of stdin, for each step towards the last answer.
constexpr Millis kLastAnswersWait{3000};
/// Further requests stay unread, which bounds the answers that can pile up.
constexpr std::size_t kMaxWorkingCalls = 16;

/// Serves stdio until the queue is opened. Some clients start a second copy of a server only to ask
/// it `server/discover`, and that copy must neither lock the queue nor take events from the relay.
class Greeter : Pinned {
 public:
  explicit Greeter(Loop& loop)
      : loop_(loop),
        streams_(loop.service<StandardStreams>()),
        silence_(loop.timer([this] { hand_over(); })),
        deadline_(loop.timer([this] { loop_.stop(); })) {}

  void start(Features features, Task proceed) {
    features_ = features;
    proceed_ = std::move(proceed);
    silence_->start(kSilenceWait);
    streams_.watch([this] { serve(); });
  }

 private:
  void serve() {
    while (streams_.next_line() != nullptr && !streams_.is_clogged()) {
      const Message message(*streams_.next_line());
      if (!message.is_request() || message.method() != "server/discover") {
        hand_over();
        return;
      }
      // This may be a probe, however long it stays.
      silence_->stop();
      streams_.drop_line();
      streams_.write_line(discover(features_, message).text);
    }
    if (!streams_.input_has_ended() && !streams_.output_is_broken()) return;
    silence_->stop();
    deadline_->start(streams_.is_flushed() ? Millis(0) : kLastAnswersWait);
  }

  void hand_over() {
    silence_->stop();
    deadline_->stop();
    streams_.watch(nullptr);
    proceed_();
  }

  Loop& loop_;
  StandardStreams& streams_;
  Features features_;
  Task proceed_;
  std::unique_ptr<Timer> silence_;
  std::unique_ptr<Timer> deadline_;
};

class StdioSink final : public ServerSink {
 public:
  StdioSink(const Setting& setting, const SinkContext& context)
      : ServerSink(setting, context),
        streams_(context.loop.service<StandardStreams>()),
        session_(server().open_session([this](const std::string& text) { return push(text); })),
        leave_(context.loop.timer([&host = context.host] { host.finish(); })) {
    streams_.watch([this] { serve(); });
    log::info("sink {}: serving MCP on stdio", context.name);
  }

  ~StdioSink() override {
    streams_.watch(nullptr);
    server().stop_waiting();
  }

 private:
  void serve() {
    while (streams_.next_line() != nullptr && !streams_.is_clogged() &&
           server().working() < kMaxWorkingCalls) {
      Message message(*streams_.next_line());
      streams_.drop_line();
      ++unanswered_;
      server().receive(session_, std::move(message),
                       {.answer = [this](const Answer& given) { answer(given); },
                        .push = [this](const std::string& text) { return push(text); },
                        .is_behind = [this] { return streams_.is_clogged(); }});
    }
    if (!streams_.is_clogged() && std::exchange(is_behind_, false)) server().catch_up();
    if (streams_.output_is_broken()) {
      leave_->start(Millis(0));
    } else if (streams_.input_has_ended()) {
      wind_down();
    }
  }

  /// What was asked before stdin closed still gets its answer.
  void wind_down() {
    const bool has_read_all = streams_.next_line() == nullptr;
    if (has_read_all) server().stop_waiting();
    const bool is_done = has_read_all && unanswered_ == 0 && streams_.is_flushed();
    leave_->start(is_done ? Millis(0) : kLastAnswersWait);
  }

  void answer(const Answer& given) {
    --unanswered_;
    if (!given.text.empty()) streams_.write_line(given.text);
    streams_.nudge();
  }

  bool push(const std::string& text) {
    if (streams_.is_clogged()) {
      is_behind_ = true;
      return false;
    }
    streams_.write_line(text);
    return true;
  }

  StandardStreams& streams_;
  SessionPtr session_;
  std::unique_ptr<Timer> leave_;
  std::size_t unanswered_ = 0;
  bool is_behind_ = false;
};

}  // namespace

void greet_stdio(Features features, Loop& loop, Task proceed) {
  loop.service<Greeter>().start(features, std::move(proceed));
}

std::unique_ptr<Sink> open_stdio(const Setting& setting, const SinkContext& context) {
  return std::make_unique<StdioSink>(setting, context);
}

}  // namespace kite::mcp
