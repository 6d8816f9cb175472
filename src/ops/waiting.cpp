#include "event/facts.hpp"
#include "filters/stages.hpp"
#include "ops/arguments.hpp"
#include "queue/payloads.hpp"

namespace kite::ops {
namespace {

json::Value wait(Context& context, const Setting& arguments) {
  if (arguments["after"] && arguments["since"])
    throw UsageError("give either --after or --since, not both");
  const auto matches = compile_rule(arguments["match"]);
  queue::Selection selection;
  auto seen = static_cast<Seq>(arguments["after"].count());
  if (arguments["since"]) {
    selection.add(queue::Term::Key::after,
                  queue::parse_moment("--since", arguments["since"].text(), wall_time()));
  } else if (!arguments["after"]) {
    seen = context.last_seq();
  }

  Record found;
  const bool has_come = context.follow(arguments["timeout"].duration(), [&] {
    const Seq last = context.last_seq();
    if (last <= seen) return false;
    queue::Span span{std::exchange(seen, last) + 1, last};
    context.scan(selection, span, [&](queue::Queue& queue, Seq seq) {
      Record record = queue::read_record(queue, seq);
      if (!record.event) return true;
      if (Facts facts(*record.event, record.origin); matches(facts)) found = std::move(record);
      return !found.event;
    });
    return found.event != nullptr;
  });
  return json::Object()
      .add("seq", has_come ? found.seq : json::Value())
      .add("event", has_come ? json::View(found.event->bytes()) : json::View());
}

}  // namespace

Operations waiting_operations() {
  return {
      {"wait",
       "Wait for the first stored event that matches a rule, and print it; exit 1 if none comes",
       {{"match", shown_as("RULE", rule_type()),
         R"(A rule in JSON, such as {"type": "com.github.check_suite.completed"})"},
        {"after", shown_as("SEQ", types::count(0)),
         "Look at the events after this one (default: $KITE_SEQ, or else from now on)"},
        {"since", text_type("TIME"),
         "Look at the events within a time such as 10m, or from a date on"},
        {"timeout", shown_as("DURATION", types::duration(Millis(0))),
         "How long to wait (default: 24h)", R"("24h")"}},
       wait}};
}

}  // namespace kite::ops
