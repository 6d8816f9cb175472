#pragma once

#include <list>
#include <memory>
#include <optional>

#include "sinks/mcp/inbox.hpp"
#include "sinks/mcp/rpc.hpp"

namespace kite::mcp {

/// What a legacy client has asked to be told, and how far it has been told.
struct Session {
  /// Empty if there is no way to reach the client outside a request.
  Push push;
  /// The protocol version that the client asked for, or empty.
  std::string version;
  /// The inbox's revision, while it is subscribed to the recent events.
  std::optional<std::uint64_t> told_revision;
  /// Once it has finished the handshake with a channel.
  std::optional<Position> channel_position;
  /// Once it has set a log level.
  std::optional<Position> log_position;
  std::size_t log_level = 0;
};

using SessionPtr = std::shared_ptr<Session>;

/// Tells clients of changes to the inbox. Nothing is queued for one that cannot take a message:
/// it stays behind, and is brought up to date by a later `schedule`.
class Notifier : Pinned {
 public:
  Notifier(Loop& loop, const Inbox& inbox, const Journal& journal);

  void add(const SessionPtr& session);
  /// Serves `subscriptions/listen`.
  void listen(const CallPtr& call);
  /// Returns false for an unknown level.
  bool set_log_level(Session& session, std::string_view level) const;

  void schedule();
  void end_subscriptions();
  std::size_t subscriptions() const;

 private:
  struct Subscription {
    CallPtr call;
    /// Each is absent unless it asked for that.
    std::optional<std::uint64_t> told_revision;
    std::optional<std::size_t> told_types;
  };

  void tell_all();
  void tell(Session& session) const;
  void tell_channel(const Push& push, Position& position) const;
  void tell_log(const Push& push, Position& position, std::size_t lowest_level) const;

  Loop& loop_;
  const Inbox& inbox_;
  const Journal& journal_;
  std::list<std::weak_ptr<Session>> sessions_;
  std::list<Subscription> subscriptions_;
  Millis quiet_until_{0};
  std::unique_ptr<Timer> timer_;
};

}  // namespace kite::mcp
