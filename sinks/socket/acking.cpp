#include <algorithm>
#include <list>
#include <map>

#include "base/limits.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"
#include "io/stream.hpp"
#include "json/check.hpp"
#include "sinks/socket/socket.hpp"

namespace kite {
namespace {

constexpr std::size_t kMaxAnswerBytes = 4 * kKiB;

/// A consumer with this much unread gets no more, even as its events time out.
constexpr std::size_t kMaxUnsentBytes = 16 * kMiB;

class AckingSocket final : public Sink {
 public:
  AckingSocket(const std::string& path, const SocketAccess& access, std::size_t window,
               const SinkContext& context)
      : loop_(context.loop),
        host_(context.host),
        window_(window),
        listener_(loop_, path, access, [this](Fd socket) { welcome(std::move(socket)); }) {}

  SinkTraits traits() const override {
    return {.window = window_, .needs_envelope = true, .waits_for_consumer = true};
  }

  std::unique_ptr<Attempt> deliver(const Delivery& delivery, Done done) override {
    const auto idlest =
        std::min_element(consumers_.begin(), consumers_.end(),
                         [](const Consumer& a, const Consumer& b) { return a.load() < b.load(); });
    if (idlest == consumers_.end() || idlest->is_clogged()) {
      done(consumers_.empty() ? no_consumer() : Verdict::unavailable("no consumer is reading"));
      return nullptr;
    }
    idlest->stream->write(delivery.line() + "\n");
    idlest->unacknowledged[delivery.seq] = std::move(done);
    // To the back, so that equally idle consumers take turns.
    consumers_.splice(consumers_.end(), consumers_, idlest);
    return std::make_unique<Outstanding>(*this, delivery.seq);
  }

 private:
  struct Consumer {
    std::optional<Stream> stream;
    std::map<Seq, Done> unacknowledged;
    std::string answer;
    bool warned = false;

    bool is_clogged() const { return stream->unsent_bytes() > kMaxUnsentBytes; }
    std::pair<bool, std::size_t> load() const { return {is_clogged(), unacknowledged.size()}; }
  };
  using ConsumerRef = std::list<Consumer>::iterator;

  class Outstanding final : public Attempt {
   public:
    Outstanding(AckingSocket& sink, Seq seq) : sink_(sink), seq_(seq) {}
    ~Outstanding() override {
      for (Consumer& consumer : sink_.consumers_) consumer.unacknowledged.erase(seq_);
    }

   private:
    AckingSocket& sink_;
    Seq seq_;
  };

  void welcome(Fd socket) {
    if (consumers_.size() == kMaxSocketConsumers) {
      log::warn("a socket consumer was turned away: there are {} already", kMaxSocketConsumers);
      return;
    }
    const auto consumer = consumers_.emplace(consumers_.begin());
    consumer->stream.emplace(
        loop_, std::move(socket),
        Stream::Listener{[consumer](std::string_view bytes) { hear(*consumer, bytes); },
                         [this, consumer] { part_with(consumer); }});
    host_.available();
  }

  static void hear(Consumer& consumer, std::string_view bytes) {
    for (const char c : bytes) {
      if (c == '\n') {
        take_answer(consumer, std::exchange(consumer.answer, {}));
      } else if (consumer.answer.size() <= kMaxAnswerBytes) {
        consumer.answer += c;
      }
    }
  }

  static void take_answer(Consumer& consumer, const std::string& line) {
    if (trim(line).empty()) return;
    const auto seq = json::check(line) ? std::nullopt : json::View(line)["ack"].unsigned_integer();
    if (!seq) {
      if (!std::exchange(consumer.warned, true)) {
        log::warn(R"(a socket consumer wrote a line that is not {{"ack":<seq>}}: {})",
                  clip(line, 80));
      }
    } else if (const auto entry = consumer.unacknowledged.extract(static_cast<Seq>(*seq))) {
      entry.mapped()(Verdict::delivered("acknowledged"));
    }
  }

  /// One that has closed its writing side can never acknowledge, so it has left too.
  void part_with(ConsumerRef consumer) {
    take_answer(*consumer, consumer->answer);
    for (const auto& entry : consumer->unacknowledged) entry.second(no_consumer());
    consumers_.erase(consumer);
    if (!consumers_.empty()) host_.available();
  }

  Loop& loop_;
  SinkHost& host_;
  std::size_t window_;
  std::list<Consumer> consumers_;
  UnixListener listener_;
};

}  // namespace

std::unique_ptr<Sink> open_acking_socket(const std::string& path, const SocketAccess& access,
                                         std::size_t window, const SinkContext& context) {
  return std::make_unique<AckingSocket>(path, access, window, context);
}

}  // namespace kite
