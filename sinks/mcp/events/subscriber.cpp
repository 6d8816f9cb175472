#include "sinks/mcp/events/subscriber.hpp"

#include <algorithm>

#include "base/crypto.hpp"
#include "base/log.hpp"
#include "delivery/http_verdict.hpp"

namespace kite::mcp {
namespace {

constexpr std::size_t kPageEvents = 8;
/// This much is sent again after a crash.
constexpr Millis kSaveDelay{250};
constexpr Millis kRotationGrace = std::chrono::minutes(5);
constexpr Millis kMinRetryDelay{10};
constexpr Millis kMaxRetryAfter = std::chrono::hours(1);
constexpr std::size_t kMessageIdBytes = 16;

json::Value time_json(std::optional<Instant> time) {
  return time ? json::Value(format_time(*time)) : json::Value();
}

}  // namespace

Subscription Subscription::from_json(json::View stored) {
  const auto number = [&](std::string_view name) {
    return static_cast<std::int64_t>(stored[name].unsigned_integer().value_or(0));
  };
  return {stored["id"].text(),
          stored["principal"].text(),
          Interest(stored),
          Url::parse(stored["url"].text(), {"https"}),
          stored["secret"].text(),
          stored["nonce"].text(),
          Instant(Millis(number("expires_at"))),
          number("position")};
}

std::string Subscription::to_json() const {
  return json::Object()
      .add("id", id)
      .add("principal", principal)
      .add("name", interest.name())
      .add("arguments", json::View(interest.arguments()))
      .add("url", url.text)
      .add("secret", secret)
      .add("nonce", nonce)
      .add("expires_at", expires_at.time_since_epoch().count())
      .add("position", position)
      .text();
}

Subscriber::Subscriber(const Dispatch& dispatch, Subscription subscription, Task on_expiry)
    : dispatch_(dispatch),
      subscription_(std::move(subscription)),
      read_through_(subscription_.position),
      retry_(dispatch.loop.timer([this] { send(); })),
      save_(dispatch.loop.timer([this] { is_saving_ ? save_->start(kSaveDelay) : save(); })),
      expiry_(dispatch.loop.timer(std::move(on_expiry))) {
  refresh(subscription_.secret, subscription_.expires_at);
}

void Subscriber::refresh(std::string secret, Instant expires_at) {
  const Instant now = dispatch_.loop.now();
  if (secret != subscription_.secret) {
    old_secret_ = std::exchange(subscription_.secret, std::move(secret));
    old_secret_until_ = now + kRotationGrace;
  }
  subscription_.expires_at = expires_at;
  expiry_->start(std::max(expires_at - now, Millis(0)));
  if (retry_->active()) retry_->start(Millis(0));
}

void Subscriber::save(Task done) {
  is_saving_ = true;
  dispatch_.journal.save_note(
      kSubscriptionNote, subscription_.id, subscription_.to_json(),
      [saved = lifetime_.bind([this] { is_saving_ = false; }), done = std::move(done)]() mutable {
        saved();
        done();
      });
}

json::Object Subscriber::status() const {
  json::Object status = json::Object()
                            .add("active", true)
                            .add("lastDeliveryAt", time_json(last_delivery_))
                            .add("lastError", last_error_);
  return failed_since_ ? status.add("failedSince", time_json(failed_since_)) : status;
}

void Subscriber::wake() {
  if (is_reading_ || !outbox_.empty()) return;
  advance(read_through_);
  if (read_through_ >= dispatch_.journal.last()) return;
  is_reading_ = true;
  dispatch_.journal.search(subscription_.interest.search(read_through_, kPageEvents),
                           lifetime_.bind(std::bind_front(&Subscriber::take_page, this)));
}

Subscriber::Notice Subscriber::gap_until(Position position) const {
  return {
      control_id("gap"),
      json::Object().add("type", "gap").add("cursor", dispatch_.journal.cursor_at(position)).text(),
      position};
}

void Subscriber::take_page(const Feed::Found& found) {
  is_reading_ = false;
  if (found.after > read_through_) outbox_.push_back(gap_until(found.after));
  for (const Published& one : found.events) {
    const Position position = one.publication.position;
    outbox_.push_back({"msg_" + to_hex(hmac_sha256(subscription_.nonce, std::to_string(position))
                                           .substr(0, kMessageIdBytes)),
                       subscription_.interest.occurrence(one)
                           .add("cursor", dispatch_.journal.cursor_at(position))
                           .text(),
                       position, one.record.seq});
  }
  read_through_ = found.reached;
  send();
}

void Subscriber::send() {
  if (outbox_.empty()) return wake();
  Post::Letter letter{subscription_.url,
                      subscription_.id,
                      {subscription_.secret},
                      outbox_.front().id,
                      outbox_.front().body};
  if (dispatch_.loop.now() < old_secret_until_) letter.secrets.push_back(old_secret_);
  post_.emplace(dispatch_.loop, letter, dispatch_.timeout,
                std::bind_front(&Subscriber::conclude, this));
}

void Subscriber::conclude(const Post::Result& result) {
  post_.reset();
  const HttpAnswer& answer = result.answer;
  const std::string why = answer.status == 0 ? answer.error : fmt::format("HTTP {}", answer.status);
  const Instant now = dispatch_.loop.now();
  if (answer.ok()) {
    last_delivery_ = now;
    last_error_.reset();
    failed_since_.reset();
  } else {
    last_error_ = result.category;
    failed_since_ = failed_since_.value_or(now);
    // As in a lane, a receiver that is away uses up no attempts. Nor does a gap while the receiver
    // is broken: it holds back the later events, which would all be given up on.
    const bool is_away = verdict_for(answer).kind == Verdict::Kind::unavailable ||
                         answer.status == 425 ||
                         (!outbox_.front().seq && (answer.status == 0 || answer.status >= 500));
    const bool is_final = answer.status == 410 || answer.status == 413 ||
                          (!is_away && ++refusals_ >= dispatch_.max_attempts);
    if (!is_final) {
      if (++failures_in_a_row_ == 1)
        log::warn("sink {}: the callback of {} at {} failed, and will be tried again: {}",
                  dispatch_.sink, subscription_.id, subscription_.url.for_log(), why);
      return retry_->start(
          std::max({dispatch_.retry.after(failures_in_a_row_), kMinRetryDelay,
                    std::min(answer.retry_after.value_or(Millis(0)), kMaxRetryAfter)}));
    }
  }
  failures_in_a_row_ = refusals_ = 0;
  const Notice notice = std::move(outbox_.front());
  outbox_.pop_front();
  if (!answer.ok()) give_up(notice, why);
  // With 410 the receiver has chosen to go without it.
  if (!answer.ok() && notice.seq && answer.status != 410) {
    outbox_.push_front(gap_until(notice.position));
  } else {
    advance(notice.position);
  }
  send();
}

void Subscriber::give_up(const Notice& notice, const std::string& why) {
  if (!notice.seq) return;
  const std::string text = fmt::format("the callback of {} at {} did not take it: {}",
                                       subscription_.id, subscription_.url.for_log(), why);
  log::error("sink {}: #{}: {}", dispatch_.sink, *notice.seq, text);
  dispatch_.store.add_history(*notice.seq, text);
}

void Subscriber::advance(Position position) {
  if (std::exchange(subscription_.position, position) != position && !save_->active())
    save_->start(kSaveDelay);
}

}  // namespace kite::mcp
