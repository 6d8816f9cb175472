#include "sinks/mcp/notifier.hpp"

#include <algorithm>

#include "base/utf8.hpp"
#include "sinks/mcp/catalog.hpp"
#include "sinks/mcp/event_view.hpp"

namespace kite::mcp {
namespace {

constexpr Millis kMinInterval{100};
/// Each push can cost an agent a turn, so more than these at once become one.
constexpr std::size_t kMaxSinglePushes = 5;
constexpr std::size_t kMaxPushedTextBytes = 200;

constexpr std::array<std::string_view, 8> kLogLevels{"debug", "info",     "notice", "warning",
                                                     "error", "critical", "alert",  "emergency"};
/// Places in `kLogLevels`, by importance.
constexpr std::array<std::size_t, 4> kLevelOfImportance{0, 1, 3, 5};

std::string updated(json::Object params = {}) {
  return notification("notifications/resources/updated", params.add("uri", kRecentUri));
}

std::string pushed_text(std::string_view text) {
  return printable(clip(text, kMaxPushedTextBytes));
}

std::string channel_message(const std::string& content, const json::Object& meta) {
  return notification("notifications/claude/channel",
                      json::Object().add("content", content).add("meta", meta));
}

std::string channel_message(const Inbox::Item& item) {
  const Entry& entry = item.entry;
  const std::string type = pushed_text(entry.type);
  const std::string summary =
      entry.summary ? " Its untrusted summary: " + pushed_text(*entry.summary) : "";
  return channel_message(
      item.prompt.value_or(fmt::format("Event {} ({}) has arrived. Read it with get_event.{}",
                                       entry.seq, type, summary)),
      json::Object()
          .add("seq", std::to_string(entry.seq))
          .add("event_id", pushed_text(entry.id))
          .add("event_type", type)
          .add("importance", name_of(entry.importance)));
}

}  // namespace

Notifier::Notifier(Loop& loop, const Inbox& inbox, const Journal& journal)
    : loop_(loop), inbox_(inbox), journal_(journal), timer_(loop.timer([this] { tell_all(); })) {}

void Notifier::add(const SessionPtr& session) {
  sessions_.remove_if([](const auto& other) { return other.expired(); });
  sessions_.push_back(session);
}

void Notifier::listen(const CallPtr& call) {
  const json::View filter = call->request().params()["notifications"];
  if (!filter.is(json::Kind::object)) {
    call->fail({Code::invalid_params, R"("notifications" must be an object)"});
    return;
  }
  Subscription subscription{call};
  for (const json::Child& uri : filter["resourceSubscriptions"].items()) {
    if (uri.value.equals(kRecentUri)) subscription.told_revision = inbox_.revision();
  }
  json::Object honoured;
  if (filter["eventsListChanged"].is_true()) {
    subscription.told_types = journal_.types().size();
    honoured.add("eventsListChanged", true);
  }
  if (subscription.told_revision) {
    honoured.add("resourceSubscriptions", json::Array().add(kRecentUri));
  }
  call->push(notification(
      "notifications/subscriptions/acknowledged",
      json::Object().add("_meta", call->subscription_meta()).add("notifications", honoured)));
  subscriptions_.remove_if([](const Subscription& other) { return !other.call->is_open(); });
  subscriptions_.push_back(std::move(subscription));
}

bool Notifier::set_log_level(Session& session, std::string_view level) const {
  const auto* const found = std::find(kLogLevels.begin(), kLogLevels.end(), level);
  if (found == kLogLevels.end()) return false;
  session.log_level = static_cast<std::size_t>(found - kLogLevels.begin());
  if (!session.log_position) session.log_position = inbox_.latest();
  return true;
}

void Notifier::schedule() {
  if (!timer_->active()) timer_->start(std::max(Millis(0), quiet_until_ - loop_.uptime()));
}

void Notifier::end_subscriptions() {
  for (const Subscription& subscription : std::exchange(subscriptions_, {})) {
    subscription.call->succeed({}, subscription.call->subscription_meta());
  }
}

std::size_t Notifier::subscriptions() const {
  return static_cast<std::size_t>(
      std::count_if(subscriptions_.begin(), subscriptions_.end(),
                    [](const Subscription& one) { return one.call->is_open(); }));
}

void Notifier::tell_all() {
  if (!inbox_.is_loaded()) return;
  quiet_until_ = loop_.uptime() + kMinInterval;
  for (auto& [call, told_revision, told_types] : subscriptions_) {
    if (told_types && told_types != journal_.types().size() &&
        call->push(notification("notifications/events/list_changed",
                                json::Object().add("_meta", call->subscription_meta())))) {
      told_types = journal_.types().size();
    }
    if (told_revision && told_revision != inbox_.revision() &&
        call->push(updated(json::Object().add("_meta", call->subscription_meta())))) {
      told_revision = inbox_.revision();
    }
  }
  for (const auto& weak : sessions_) {
    if (const SessionPtr session = weak.lock()) tell(*session);
  }
}

void Notifier::tell(Session& session) const {
  if (session.told_revision && session.told_revision != inbox_.revision() &&
      session.push(updated())) {
    session.told_revision = inbox_.revision();
  }
  if (session.channel_position) tell_channel(session.push, *session.channel_position);
  if (session.log_position) tell_log(session.push, *session.log_position, session.log_level);
}

void Notifier::tell_channel(const Push& push, Position& position) const {
  const Inbox::Items& items = inbox_.items();
  auto next = items.upper_bound(std::max(position, inbox_.restored_through()));
  const auto count = static_cast<std::size_t>(std::distance(next, items.end()));
  // A count cannot stand in for a prompt.
  if (count <= kMaxSinglePushes || next->second.prompt) {
    for (; next != items.end() && push(channel_message(next->second)); ++next) {
      position = next->first;
    }
  } else if (push(channel_message(
                 fmt::format("{} events have arrived. Read them with list_events.", count),
                 json::Object().add("count", std::to_string(count))))) {
    position = inbox_.latest();
  }
}

void Notifier::tell_log(const Push& push, Position& position, std::size_t lowest_level) const {
  const Inbox::Items& items = inbox_.items();
  for (auto next = items.upper_bound(std::max(position, inbox_.restored_through()));
       next != items.end(); ++next) {
    const Entry& entry = next->second.entry;
    const std::size_t level = kLevelOfImportance.at(static_cast<std::size_t>(entry.importance));
    if (level >= lowest_level &&
        !push(notification("notifications/message", json::Object()
                                                        .add("level", kLogLevels.at(level))
                                                        .add("logger", "events")
                                                        .add("data", summary_of(entry))))) {
      return;
    }
    position = next->first;
  }
}

}  // namespace kite::mcp
