#include "sinks/mcp/events/events.hpp"

#include <algorithm>

namespace kite::mcp {
namespace {

constexpr std::size_t kListPage = 100;
constexpr std::uint64_t kMaxPolledEvents = 100;
constexpr Millis kPollInterval{1000};
constexpr std::string_view kListCursorPrefix = "after:";

}  // namespace

Events::Events(const Setting& setting, const SinkContext& context, Journal& journal)
    : clock_(context.loop),
      journal_(journal),
      streams_(clock_, journal),
      webhooks_(setting, context, journal) {}

bool Events::names_an_event(std::string_view method) {
  return method == "events/poll" || method == "events/stream" || method == "events/subscribe" ||
         method == "events/unsubscribe";
}

void Events::serve(const CallPtr& call) {
  if (!call->is_open()) return;
  const std::string& method = call->request().method();
  const json::View params = call->request().params();
  try {
    if (method == "events/list") return call->succeed(list(params));
    Interest interest(params);
    if (interest.name() != kAnyEvent && !journal_.types().contains(interest.name())) {
      throw Refusal({Code::not_found,
                     fmt::format(R"(no event of the type {} has come yet; {} takes a "type")",
                                 excerpt(interest.name()), kAnyEvent),
                     json::Object().add("kind", "event")});
    }
    if (method == "events/poll") return poll(call, interest);
    if (method == "events/stream") return streams_.open(call, std::move(interest));
    // A request may come before the first change, which resumes the stored subscriptions.
    webhooks_.wake();
    method == "events/subscribe" ? webhooks_.subscribe(call, std::move(interest))
                                 : webhooks_.unsubscribe(call, interest);
  } catch (const Refusal& refusal) {
    call->fail(refusal.fault);
  }
}

void Events::wake() {
  streams_.wake();
  webhooks_.wake();
}

json::Object Events::list(json::View params) const {
  json::Array modes = json::Array().add("poll").add("push");
  if (webhooks_.is_offered()) modes.add("webhook");
  json::Array events;
  const std::set<std::string>& types = journal_.types();
  auto next = types.begin();
  if (const std::string cursor = params["cursor"].text(); cursor.starts_with(kListCursorPrefix)) {
    next = types.upper_bound(cursor.substr(kListCursorPrefix.size()));
  } else if (params["cursor"].has_value()) {
    throw invalid(excerpt(params["cursor"].word()) + " is no cursor of this list");
  } else {
    events.add(Interest::describe(kAnyEvent, modes));
  }
  for (std::size_t count = 0; count < kListPage && next != types.end(); ++count, ++next) {
    if (*next != kAnyEvent) events.add(Interest::describe(*next, modes));
  }
  json::Object page = json::Object().add("events", events);
  if (next != types.end())
    page.add("nextCursor", std::string(kListCursorPrefix) + *std::prev(next));
  return page;
}

void Events::poll(const CallPtr& call, const Interest& interest) const {
  const json::View params = call->request().params();
  const Start start(params, journal_, clock_.now());
  const std::uint64_t limit =
      std::min(count_in(params, "maxEvents", 1).value_or(kMaxPolledEvents), kMaxPolledEvents);
  const auto answer = [this, call, interest, start](const Feed::Found& found) {
    json::Array events;
    for (const Published& one : found.events) events.add(interest.occurrence(one));
    call->succeed(json::Object()
                      .add("events", events)
                      .add("cursor", journal_.cursor_at(found.reached))
                      .add("truncated", start.is_truncated(found))
                      .add("hasMore", found.reached < found.last)
                      .add("nextPollMs", kPollInterval.count()));
  };
  if (start.after == journal_.last()) return answer({start.after, {}, start.after, start.after});
  Feed::Search search = interest.search(start.after, limit);
  search.since = start.since;
  journal_.search(std::move(search), answer);
}

}  // namespace kite::mcp
