#include "cli/output.hpp"
#include "cli/queue_common.hpp"

namespace kite::cli {
namespace {

constexpr std::uint64_t kDefaultLimit = 50;

int list(const Arguments& arguments) {
  queue::Selection selection{
      .status = arguments.choice<Status>("--status", kStatusNames),
      .source = arguments.text("--source"),
      .importance = arguments.choice<Importance>("--importance", kImportanceNames),
      .sink = arguments.text("--sink")};
  if (const auto age = arguments.duration("--since")) selection.since = wall_time() - *age;
  const std::uint64_t limit = arguments.count("--limit").value_or(kDefaultLimit);
  queue::Queue queue(find_queue(arguments));
  const auto events = queue::list_events(queue, selection, limit);

  if (arguments.has("--json")) {
    json::Array all;
    for (const queue::Summary& event : events) all.add(summary_json(event));
    print_json(all.text());
    return 0;
  }
  std::vector<Row> rows{{"SEQ", "STATUS", "IMPORTANCE", "SOURCE", "TYPE", "CREATED"}};
  for (const queue::Summary& event : events) {
    rows.push_back({std::to_string(event.seq), std::string(name_of(event.status)),
                    std::string(event.importance ? name_of(*event.importance) : "-"),
                    std::string(source_name(event.type)), event.type.empty() ? "-" : event.type,
                    show_time(event.received_at)});
  }
  print(table(std::move(rows)));
  return 0;
}

}  // namespace

Command queue_list_command() {
  return {"list", "List events, newest first",
          with_queue_flags(
              {{"--status", "STATUS", "pending, enriching, ready, delivered, failed or filtered"},
               {"--source", "TEXT", "Only events with this text in their source or type"},
               {"--importance", "LEVEL", "low, normal, high or critical"},
               {"--since", "DURATION", "Only events that arrived within this time, such as 2h"},
               {"--sink", "NAME", "Only events routed to this sink; --status is then its own"},
               {"--limit", "N", "At most this many (default: 50)"}}),
          list};
}

}  // namespace kite::cli
