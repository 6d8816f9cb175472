#include "base/text.hpp"
#include "base/utf8.hpp"
#include "cli/output.hpp"
#include "cli/queue_common.hpp"
#include "json/check.hpp"

namespace kite::cli {
namespace {

constexpr std::size_t kMaxNamedCandidates = 10;
constexpr std::size_t kMaxShownInvalidBytes = 4096;

queue::Summary find_event(queue::Queue& queue, const std::string& wanted) {
  const std::string_view digits = std::string_view(wanted).substr(wanted.starts_with('#') ? 1 : 0);
  std::vector<queue::Summary> found;
  if (const auto seq = parse_unsigned(digits)) {
    found = queue::list_events(queue, {.seq = static_cast<Seq>(*seq)}, 1);
  }
  if (found.empty()) found = queue::list_events(queue, {.id = wanted}, kMaxNamedCandidates);
  if (found.empty()) throw Error("there is no event {} in {}", wanted, queue.path());
  if (found.size() == 1) return found.front();
  std::vector<std::string> candidates;
  candidates.reserve(found.size());
  for (const auto& one : found) candidates.push_back(fmt::format("{} ({})", one.seq, one.source));
  throw Error("several events have that id; pick one by its seq: {}", join(candidates, ", "));
}

std::string story_json(const queue::Summary& event, const queue::Story& story) {
  json::Array deliveries;
  for (const auto& delivery : story.deliveries) {
    deliveries.add(json::Object()
                       .add("sink", delivery.sink)
                       .add("status", name_of(delivery.status))
                       .add("attempts", delivery.attempts)
                       .add("reason", json::or_null(delivery.reason))
                       .add("time", format_time(delivery.updated_at)));
  }
  json::Array history;
  for (const auto& line : story.history) {
    history.add(json::Object().add("time", format_time(line.at)).add("text", line.text));
  }
  json::Object all = summary_json(event);
  all.add("origin", story.origin)
      .add("scored_by", json::or_null(story.score_reason))
      .add("enrichment",
           json::check(story.enrichment) ? json::View() : json::View(story.enrichment))
      .add("deliveries", deliveries)
      .add("history", history);
  if (story.bytes && is_valid_event(*story.bytes))
    return all.add("event", json::View(*story.bytes)).text();
  return all.add("event", {}).add("raw", story.bytes).text();
}

std::string body_text(const std::optional<std::string>& bytes) {
  if (!bytes) return fmt::format("{}\n", kDamagedReason);
  if (json::check(*bytes)) return printable(clip(*bytes, kMaxShownInvalidBytes)) + "\n";
  const std::string laid_out = json::indent(*bytes);
  std::string text;
  for (const std::string_view line : split(laid_out, '\n')) text += printable(line) + "\n";
  return text;
}

std::string story_text(const queue::Summary& event, const queue::Story& story) {
  const auto with_reason = [](std::string_view what, const std::string& why) {
    return why.empty() ? std::string(what) : fmt::format("{} ({})", what, why);
  };
  std::vector<Row> rows{
      {"seq", std::to_string(event.seq)},
      {"id", event.id},
      {"source", event.source},
      {"type", event.type},
      {"received", show_time(event.received_at) + " from " + story.origin},
      {"status",
       with_reason(name_of(event.status), event.reason == story.score_reason ? "" : event.reason)}};
  if (event.importance) {
    rows.push_back({"importance", with_reason(name_of(*event.importance), story.score_reason)});
  }
  if (!story.enrichment.empty()) rows.push_back({"enrichment", story.enrichment});
  for (const auto& line : story.history)
    rows.push_back({"history", show_time(line.at) + " " + line.text});
  for (const auto& delivery : story.deliveries) {
    rows.push_back({"sink " + delivery.sink,
                    fmt::format("{} {}, {}", show_time(delivery.updated_at),
                                with_reason(name_of(delivery.status), delivery.reason),
                                plural(delivery.attempts, "attempt"))});
  }
  return table(std::move(rows)) + "\n" + body_text(story.bytes);
}

int show(const Arguments& arguments) {
  queue::Queue queue(find_queue(arguments));
  queue::Summary event;
  queue::Story story;
  {
    // Not while printing: a pager would keep the log from shrinking.
    const queue::Transaction snapshot(queue, queue::Database::Access::read);
    event = find_event(queue, arguments.text("SEQ").value_or(""));
    story = queue::read_story(queue, event.seq);
  }
  if (arguments.has("--json")) {
    print_json(story_json(event, story));
  } else {
    print(story_text(event, story));
  }
  return 0;
}

}  // namespace

Command queue_show_command() {
  return {"show", "Tell one event's whole story",
          with_queue_flags({{"SEQ", "", "The event's seq, or its id"}}), show};
}

}  // namespace kite::cli
