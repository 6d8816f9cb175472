#pragma once

#include <deque>

#include "base/backoff.hpp"
#include "sinks/mcp/events/callback.hpp"
#include "sinks/mcp/events/interest.hpp"

namespace kite::mcp {

/// The journal's notes of this kind are subscriptions.
inline constexpr std::string_view kSubscriptionNote = "subscription";

/// What all of a sink's webhook subscriptions share.
struct Dispatch {
  Loop& loop;
  Journal& journal;
  SinkStore& store;
  std::string sink;
  Millis timeout;
  Backoff retry;
  unsigned max_attempts;
};

/// All that is stored of a webhook subscription.
struct Subscription {
  static Subscription from_json(json::View stored);
  std::string to_json() const;

  std::string id;
  std::string principal;
  Interest interest;
  Url url;
  std::string secret;
  /// Random. Message ids are made from it, so that they stay the same across a restart.
  std::string nonce;
  Instant expires_at;
  /// Every event up to here has been acknowledged, or given up on.
  Position position = 0;
};

/// Delivers to one callback, one message at a time, so its position is always safe to keep.
class Subscriber : Pinned {
 public:
  Subscriber(const Dispatch& dispatch, Subscription subscription, Task on_expiry);

  const Subscription& subscription() const { return subscription_; }
  /// Also ends any wait for a retry.
  void refresh(std::string secret, Instant expires_at);
  void save(Task done = [] {});
  /// The journal has grown.
  void wake();
  /// Its `deliveryStatus`.
  json::Object status() const;

 private:
  struct Notice {
    std::string id;
    std::string body;
    Position position;
    /// Nothing for a gap.
    std::optional<Seq> seq;
  };

  Notice gap_until(Position position) const;
  void take_page(const Feed::Found& found);
  void send();
  void conclude(const Post::Result& result);
  void give_up(const Notice& notice, const std::string& why);
  void advance(Position position);

  const Dispatch& dispatch_;
  Subscription subscription_;
  /// Messages are signed with it too, for a while.
  std::string old_secret_;
  Instant old_secret_until_;

  std::deque<Notice> outbox_;
  Position read_through_;
  bool is_reading_ = false;
  unsigned failures_in_a_row_ = 0;
  unsigned refusals_ = 0;
  std::optional<Instant> last_delivery_;
  std::optional<Instant> failed_since_;
  std::optional<std::string_view> last_error_;
  bool is_saving_ = false;

  std::unique_ptr<Timer> retry_;
  std::unique_ptr<Timer> save_;
  std::unique_ptr<Timer> expiry_;
  std::optional<Post> post_;
  Lifetime lifetime_;
};

}  // namespace kite::mcp
