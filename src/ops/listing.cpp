#include "ops/listing.hpp"

#include <set>

#include "base/text.hpp"
#include "ops/arguments.hpp"

namespace kite::ops {
namespace {

constexpr std::size_t kMaxPageEvents = 500;
constexpr Millis kMaxFollowWait = std::chrono::minutes(10);
/// How many of the newest events `follow_events` looks at again, in case they have come to match.
constexpr Seq kWatchedEvents = 10'000;

Options with_selection(Options more) {
  more.insert(
      more.begin(),
      {search_argument(),
       {"status", status_type(), "pending, enriching, ready, delivered, failed or filtered"},
       source_argument(),
       {"importance", shown_as("LEVEL", types::importance()), "low, normal, high or critical"},
       since_argument(),
       until_argument(),
       {"sink", text_type("NAME"), "Only events routed to this sink; --status is then its own"},
       {"running", types::flag(), "Only events with an attempt under way"},
       {"awaiting", types::flag(), "Only events that wait for a person"},
       {"wide", types::flag(), "Add each event's summary and error"}});
  return more;
}

/// A kite that was killed has left its attempts marked as running.
queue::Selection live_selection(const Context& context, const Setting& arguments) {
  queue::Selection selection = selection_of(arguments);
  for (queue::Term& term : selection.terms) {
    if (term.key != queue::Term::Key::status || !is_one_of("running", term.texts) ||
        context.is_being_run())
      continue;
    std::erase(term.texts, "running");
    if (term.texts.empty())
      term = {.key = queue::Term::Key::seq, .numbers = {1, 0}, .is_negated = term.is_negated};
  }
  return selection;
}

json::Value list(Context& context, const Setting& arguments) {
  const bool only_counts = arguments["count"].flag();
  const std::uint64_t limit = only_counts ? UINT64_MAX : arguments["limit"].count();
  json::Array all;
  std::uint64_t count = 0;
  queue::Span span{.last = limit > 0 ? INT64_MAX : 0, .is_newest_first = true};
  context.scan(live_selection(context, arguments), span, [&](queue::Queue& queue, Seq seq) {
    if (!only_counts) all.add(row_json(queue, seq, arguments["wide"].flag()));
    return ++count < limit;
  });
  return only_counts ? json::Value(json::Object().add("count", count)) : all;
}

json::Value follow(Context& context, const Setting& arguments) {
  const queue::Selection selection = selection_of(arguments);
  auto next = static_cast<Seq>(arguments["after"].count());
  json::Array events;
  context.follow(std::min(arguments["timeout"].duration(), kMaxFollowWait), [&] {
    const Seq last = context.last_seq();
    if (last <= next) return false;
    std::size_t count = 0;
    queue::Span span{next + 1, last};
    context.scan(selection, span, [&](queue::Queue& queue, Seq seq) {
      events.add(row_json(queue, seq, arguments["wide"].flag()));
      return ++count < kMaxPageEvents;
    });
    next = span.is_empty() ? last : span.first - 1;
    return count > 0;
  });
  return json::Object().add("events", events).add("next", next);
}

/// One slice of a search. The caller goes on from `next`, or gives up.
json::Value search(bool only_counts, Context& context, const Setting& arguments) {
  const queue::Selection selection = live_selection(context, arguments);
  queue::Span span{.is_newest_first = true};
  if (arguments["before"]) span.last = static_cast<Seq>(arguments["before"].count()) - 1;
  return context.read([&](queue::Queue& queue) {
    json::Array events;
    std::uint64_t count = 0;
    queue::scan(queue, selection, span, [&](Seq seq) {
      ++count;
      if (only_counts) return true;
      events.add(row_json(queue, seq, true));
      return count < arguments["limit"].count();
    });
    json::Object page = only_counts
                            ? json::Object().add("count", count).add("last", queue.last_seq())
                            : json::Object().add("events", events);
    return page.add("next", span.is_empty() ? json::Value() : span.last + 1)
        .add("progress", queue::progress_of(queue, span));
  });
}

}  // namespace

json::Object summary_json(const queue::Summary& event) {
  return json::Object()
      .add("seq", event.seq)
      .add("status", name_of(event.status))
      .add("importance", event.importance ? json::Value(name_of(*event.importance)) : json::Value())
      .add("source", event.source)
      .add("type", event.type)
      .add("id", event.id)
      .add("created", format_time(event.received_at))
      .add("reason", json::or_null(event.reason));
}

json::Object row_json(queue::Queue& queue, Seq seq, bool is_wide) {
  json::Object row = summary_json(queue::read_summary(queue, seq).value_or(queue::Summary{seq}));
  if (!is_wide) return row;
  const queue::Details details = queue::read_details(queue, seq);
  return row.add("summary", json::or_null(details.summary))
      .add("error", json::or_null(details.error))
      .add("action", json::or_null(details.action))
      .add("actor", json::or_null(details.actor))
      .add("hook", json::or_null(details.hook));
}

void follow_events(const Context& context, const queue::Selection& selection, std::size_t limit,
                   bool is_wide, const std::function<void(const json::Array&)>& show) {
  Seq seen = context.last_seq();
  std::set<Seq> shown;
  const Seq look_back = selection.depends_on_progress() ? kWatchedEvents : 0;
  std::vector<json::Object> newest;
  queue::Span past{.last = seen, .is_newest_first = true};
  context.scan(selection, past, [&](queue::Queue& queue, Seq seq) {
    if (newest.size() < limit) newest.push_back(row_json(queue, seq, is_wide));
    if (seq > seen - look_back) shown.insert(seq);
    return newest.size() < limit || seq > seen - look_back;
  });
  json::Array first;
  std::for_each(newest.rbegin(), newest.rend(), [&](const json::Object& row) { first.add(row); });
  show(first);

  const auto show_new = [&] {
    const Seq last = context.last_seq();
    queue::Span span{std::min(seen, last - look_back) + 1, last};
    json::Array rows;
    context.scan(selection, span, [&](queue::Queue& queue, Seq seq) {
      if (shown.insert(seq).second) rows.add(row_json(queue, seq, is_wide));
      return true;
    });
    seen = last;
    shown.erase(shown.begin(), shown.upper_bound(last - look_back));
    show(rows);
    return false;
  };
  for (;;) context.follow(kMaxFollowWait, show_new);
}

Operations listing_operations() {
  const Option query{"q", types::any_text(), "A search, such as status:failed after:2h"};
  const Option before{"before", types::count(0), "The `next` of the last answer"};
  return {{"queue.list", "List events, newest first",
           with_selection(
               {{"limit", shown_as("N", types::count(0)), "At most this many (default: 50)", "50"},
                {"count", types::flag(), "Only say how many there are"}}),
           list},
          {"queue.follow", "Wait for events after a seq, and list them oldest first",
           with_selection(
               {{"after", shown_as("SEQ", types::count(0)), "The `next` of the last answer", "0"},
                {"timeout", shown_as("DURATION", types::duration(Millis(0))),
                 "How long to wait for one; at most 10m", R"("30s")"}}),
           follow},
          {"queue.search",
           "List a page of events, newest first; there are more unless `next` is null",
           {query, before, {"limit", types::count(1, kMaxPageEvents), "At most this many", "50"}},
           std::bind_front(search, false)},
          {"queue.count",
           "Count a part of the events that match; there are more unless `next` is null",
           {query, before},
           std::bind_front(search, true)}};
}

}  // namespace kite::ops
