#include "sinks/mcp/events/streams.hpp"

#include <algorithm>
#include <utility>

namespace kite::mcp {
namespace {

constexpr Millis kDefaultHeartbeat{30'000};
constexpr Millis kMinHeartbeat{100};
constexpr Millis kMaxHeartbeat{300'000};
constexpr Millis kRoomInterval{20};
constexpr std::size_t kPageEvents = 100;

}  // namespace

class Streams::Stream : Pinned {
 public:
  Stream(Clock& clock, Journal& journal, CallPtr call, Interest interest)
      : journal_(journal),
        call_(std::move(call)),
        interest_(std::move(interest)),
        start_(Start(call_->request().params(), journal, clock.now())),
        interval_(millis_in(call_->request().params(), "heartbeatMs", kMinHeartbeat, kMaxHeartbeat)
                      .value_or(kDefaultHeartbeat)),
        position_(start_->after),
        heartbeat_(clock.timer([this] { beat(); })),
        retry_(clock.timer([this] { read(); })) {
    read();
  }

  Call& call() const { return *call_; }

  void read() {
    if (is_reading_ || !call_->is_open() || (!start_ && position_ >= journal_.last())) return;
    if (call_->is_behind()) return retry_->start(kRoomInterval);
    is_reading_ = true;
    Feed::Search search = interest_.search(position_, kPageEvents);
    if (start_) search.since = start_->since;
    journal_.search(std::move(search), lifetime_.bind([this](const Feed::Found& found) {
      is_reading_ = false;
      send_page(found) ? read() : retry_->start(kRoomInterval);
    }));
  }

 private:
  /// Returns false if the client could not take all of it.
  bool send_page(const Feed::Found& found) {
    const bool is_truncated = start_ ? start_->is_truncated(found) : found.after > position_;
    if ((start_ || is_truncated) &&
        !send("active",
              json::Object().add("truncated", is_truncated).add("heartbeatMs", interval_.count()),
              found.after))
      return false;
    start_.reset();
    for (const Published& one : found.events) {
      if (!send("event", interest_.occurrence(one), one.publication.position)) return false;
    }
    position_ = found.reached;
    return true;
  }

  bool send(std::string_view kind, json::Object params, Position position) {
    params.add("cursor", journal_.cursor_at(position)).add("_meta", call_->subscription_meta());
    if (!call_->push(notification(fmt::format("notifications/events/{}", kind), params)))
      return false;
    position_ = position;
    heartbeat_->start(interval_);
    return true;
  }

  void beat() {
    if (call_->is_open() && (call_->is_behind() || !send("heartbeat", {}, position_)))
      heartbeat_->start(interval_);
  }

  Journal& journal_;
  CallPtr call_;
  Interest interest_;
  /// Until the stream is confirmed.
  std::optional<Start> start_;
  Millis interval_;
  Position position_;
  bool is_reading_ = false;
  std::unique_ptr<Timer> heartbeat_;
  std::unique_ptr<Timer> retry_;
  Lifetime lifetime_;
};

Streams::Streams(Clock& clock, Journal& journal) : clock_(clock), journal_(journal) {}

Streams::~Streams() = default;

void Streams::open(const CallPtr& call, Interest interest) {
  forget_closed();
  if (streams_.size() >= kMax) throw exhausted("streams", kMax);
  streams_.emplace_back(clock_, journal_, call, std::move(interest));
}

void Streams::wake() {
  forget_closed();
  for (Stream& stream : streams_) stream.read();
}

void Streams::end_all() {
  for (const Stream& stream : std::exchange(streams_, {}))
    stream.call().succeed({}, stream.call().subscription_meta());
}

std::size_t Streams::size() const {
  return static_cast<std::size_t>(
      std::ranges::count_if(streams_, [](const Stream& one) { return one.call().is_open(); }));
}

void Streams::forget_closed() {
  streams_.remove_if([](const Stream& one) { return !one.call().is_open(); });
}

}  // namespace kite::mcp
