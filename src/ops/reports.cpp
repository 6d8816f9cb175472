// Operations that only read.

#include <numeric>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"
#include "json/check.hpp"
#include "ops/arguments.hpp"
#include "ops/listing.hpp"

namespace kite::ops {
namespace {

constexpr std::size_t kMaxNamedCandidates = 10;
constexpr std::size_t kMaxBuckets = 1000;

queue::Summary find_event(const Context& context, const std::string& wanted) {
  if (const auto seq = parse_seq(wanted)) {
    const auto found =
        context.read([&](queue::Queue& queue) { return queue::read_summary(queue, *seq); });
    if (found) return *found;
  }
  std::vector<queue::Summary> found;
  queue::Span span{.is_newest_first = true};
  context.scan(queue::Selection().add(queue::Term::Key::id, wanted), span,
               [&](queue::Queue& queue, Seq seq) {
                 found.push_back(queue::read_summary(queue, seq).value_or(queue::Summary()));
                 return found.size() < kMaxNamedCandidates;
               });
  if (found.empty()) throw NotFound("there is no event {} in {}", wanted, context.path());
  if (found.size() == 1) return found.front();
  std::vector<std::string> candidates;
  candidates.reserve(found.size());
  for (const auto& one : found) candidates.push_back(fmt::format("{} ({})", one.seq, one.source));
  throw Error("several events have that id; pick one by its seq: {}", join(candidates, ", "));
}

json::Value hold_json(Hold hold) {
  return hold == Hold::none ? json::Value() : kHoldNames.at(static_cast<std::size_t>(hold));
}

json::Array runs_json(const Context& context, std::vector<RunRecord> runs) {
  json::Array all;
  for (RunRecord& run : runs) {
    if (run.state == RunRecord::State::running && context.is_being_run()) {
      run.duration = std::max(run.duration, wall_time() - run.started);
    } else if (run.state == RunRecord::State::running) {
      run.state = RunRecord::State::interrupted;
    }
    all.add(json::Object()
                .add("started", format_time(run.started))
                .add("duration_ms", run.duration.count())
                .add("verdict", RunRecord::kStateNames.at(static_cast<std::size_t>(run.state)))
                .add("status", run.status)
                .add("output", json::or_null(run.output))
                .add("errors", json::or_null(run.errors))
                .add("headers", json::View(run.headers))
                .add("cost_usd", run.cost.usd())
                .add("tokens", run.cost.tokens));
  }
  return all;
}

json::Value decision_json(const std::optional<queue::Story::Decision>& decision) {
  if (!decision) return {};
  return json::Object()
      .add("approved", decision->is_approved)
      .add("time", format_time(decision->at))
      .add("note", json::or_null(decision->note));
}

json::Object story_json(const Context& context, const queue::Summary& event,
                        const queue::Story& story, std::size_t max_bytes) {
  json::Array results;
  for (const Seq seq : story.results) results.add(seq);
  json::Array deliveries;
  for (const auto& delivery : story.deliveries) {
    deliveries.add(json::Object()
                       .add("sink", delivery.sink)
                       .add("status", name_of(delivery.status))
                       .add("attempts", delivery.attempts)
                       .add("reason", json::or_null(delivery.reason))
                       .add("time", format_time(delivery.updated_at))
                       .add("held", hold_json(delivery.hold))
                       .add("decision", decision_json(delivery.decision))
                       .add("runs", runs_json(context, delivery.runs)));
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
      .add("history", history)
      .add("caused_by", story.caused_by)
      .add("results", results)
      .add("pins", story.pins)
      .add("bytes", story.bytes ? story.bytes->size() : 0);
  if (story.bytes && story.bytes->size() > max_bytes)
    return all.add("event", {}).add("raw", clip(*story.bytes, max_bytes)).add("truncated", true);
  if (story.bytes && is_valid_event(*story.bytes))
    return all.add("event", json::View(*story.bytes));
  all.add("event", {}).add("raw", story.bytes);
  // JSON has no way to hold bytes that are not UTF-8.
  if (story.bytes && !json::is_utf8(*story.bytes)) all.add("raw_base64", to_base64(*story.bytes));
  return all;
}

json::Value show(Context& context, const Setting& arguments) {
  const Seq seq = find_event(context, arguments["event"].word()).seq;
  return context.read([&](queue::Queue& queue) {
    const auto event = queue::read_summary(queue, seq);
    if (!event) throw NotFound("there is no event {} in {}", seq, context.path());
    return story_json(context, *event, queue::read_story(queue, seq), max_bytes_in(arguments));
  });
}

json::Value activity(Context& context, const Setting& arguments) {
  const Instant now = wall_time();
  const auto count = static_cast<std::int64_t>(arguments["buckets"].count());
  const Instant since = queue::parse_moment("--since", arguments["since"].text(), now);
  if (since > now || now - since > kMaxDuration)
    throw UsageError("--since takes a time in the past 100 years");
  const Millis step = std::max((now - since) / count, Millis(1));
  // On whole steps, so that a bar stays where it is.
  const Instant from = now - now.time_since_epoch() % step - (count - 1) * step;
  json::Array buckets;
  for (const queue::StatusCounts& counts : context.read([&](queue::Queue& queue) {
         return queue::read_activity(queue, from, step, arguments["buckets"].count());
       })) {
    json::Object bucket;
    for (const Status status : {Status::delivered, Status::failed, Status::filtered})
      bucket.add(name_of(status), queue::count_of(counts, status));
    buckets.add(bucket.add("waiting", queue::count_of(counts, Status::pending) +
                                          queue::count_of(counts, Status::enriching) +
                                          queue::count_of(counts, Status::ready)));
  }
  return json::Object()
      .add("from", format_time(from))
      .add("step_ms", step.count())
      .add("buckets", buckets);
}

json::Value stats(Context& context, const Setting& /*arguments*/) {
  const queue::Stats stats = context.read(queue::read_stats);
  json::Object statuses;
  for (std::size_t i = 0; i < kStatusNames.size(); ++i)
    statuses.add(kStatusNames.at(i), stats.counts.at(i));
  json::Array sinks;
  for (const queue::SinkStats& sink : stats.sinks) {
    json::Object entry;
    entry.add("name", sink.name).add("type", json::or_null(sink.type));
    for (const Status status : {Status::ready, Status::delivered, Status::failed, Status::filtered})
      entry.add(name_of(status), queue::count_of(sink.counts, status));
    sinks.add(entry
                  .add("waiting_since",
                       json::or_null(sink.waiting_since ? format_time(*sink.waiting_since) : ""))
                  .add("unavailable", json::or_null(sink.trouble))
                  .add("held", hold_json(sink.hold))
                  .add("awaiting", sink.awaiting));
  }
  return json::Object()
      .add("queue", context.path())
      .add("bytes", stats.bytes)
      .add("total", std::accumulate(stats.counts.begin(), stats.counts.end(), std::int64_t{0}))
      .add("statuses", statuses)
      .add("sinks", sinks)
      .add("running", json::View(context.live(LiveReport::status)));
}

json::Value refused(Context& context, const Setting& arguments) {
  const std::string refusals = context.live(LiveReport::refusals);
  if (refusals.empty())
    throw Error("no kite runs on {}, and refused requests are kept only in its memory",
                context.path());
  json::Array all;
  for (const json::Child& one : json::View(refusals).items()) {
    if (!arguments["source"] || one.value["source"].equals(arguments["source"].text()))
      all.add(one.value);
  }
  return all;
}

}  // namespace

Operations report_operations() {
  return {{"queue.activity",
           "Count events over time, by what became of them",
           {{"since", text_type("TIME"), "From this date on, or within a time (default: 24h)",
             R"("24h")"},
            {"buckets", shown_as("N", types::count(1, kMaxBuckets)),
             "In this many steps (default: 24)", "24"}},
           activity},
          {"queue.show",
           "Tell one event's whole story",
           {{.name = "event",
             .type = shown_as("SEQ", types::word()),
             .help = "The event's seq, or its id",
             .required = true},
            max_bytes_argument()},
           show},
          {"queue.refused",
           "List the last requests that the running kite refused",
           {{"source", text_type("NAME"), "Only those of this source"}},
           refused},
          {"queue.stats", "Count events by status and by sink", {}, stats}};
}

}  // namespace kite::ops
