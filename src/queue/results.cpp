#include "queue/results.hpp"

#include "base/crypto.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"
#include "json/build.hpp"
#include "json/check.hpp"
#include "queue/appender.hpp"
#include "queue/payloads.hpp"

namespace kite::queue {
namespace {

constexpr std::int64_t kMaxHops = 8;
constexpr std::size_t kMaxSummaryBytes = 200;

/// A sender can write any attribute, but not an origin.
bool is_result(const Record& record) {
  return record.event && record.origin.starts_with(kResultOriginPrefix);
}

std::int64_t hops_of(const Record& record) {
  return is_result(record) ? static_cast<std::int64_t>(
                                 record.event->member("kitehops").unsigned_integer().value_or(0))
                           : 0;
}

/// The event that began the chain, so that results do not grow with each hop.
json::View first_event(const Record& record) {
  if (!record.event) return {};
  return is_result(record) ? record.event->data()["cause"] : json::View(record.event->bytes());
}

json::Object attributes_of(json::View event) {
  json::Object few;
  for (const std::string_view name : {"specversion", "id", "source", "type"})
    few.add(name, clip(event[name].text(), kKiB));
  return few;
}

}  // namespace

void Emitter::emit(ResultKind kind, Seq seq, unsigned attempts, const Reason& reason,
                   const RunRecord* run) {
  if (!kinds_.test(static_cast<std::size_t>(kind))) return;
  const std::string_view name = kResultKindNames.at(static_cast<std::size_t>(kind));
  const Record cause = cached_record(queue_, seq);
  const std::int64_t hops = hops_of(cause) + 1;
  const Instant now = wall_time();
  const std::string output = run != nullptr ? run->output : "";

  const auto text_with = [&](const json::Value& first, const json::Value& result) {
    return json::Object()
        .add("specversion", "1.0")
        .add("id", random_uuid())
        .add("source", fmt::format("/kite/runs/{}", sink_))
        .add("type", fmt::format("com.kite.run.{}", name))
        .add("time", format_time(now))
        .add("datacontenttype", "application/json")
        .add("kitehops", hops)
        .add("kitesummary", clip(fmt::format("{} {} on #{}: {}", sink_, name, seq, reason.words()),
                                 kMaxSummaryBytes))
        .add("data", json::Object()
                         .add("sink", sink_)
                         .add("seq", seq)
                         .add("attempts", attempts)
                         .add("reason", json::or_null(reason.words()))
                         .add("output", json::or_null(output))
                         .add("result", result)
                         .add("cost_usd", run != nullptr ? run->cost.usd() : std::nullopt)
                         .add("duration_ms",
                              run != nullptr ? json::Value(run->duration.count()) : json::Value())
                         .add("cause", first))
        .text();
  };
  std::string text =
      text_with(first_event(cause), json::check(output) ? json::View() : json::View(output));
  // Too large or too deep with them inside it.
  if (!is_valid_event(text)) text = text_with(attributes_of(first_event(cause)), {});

  Appender appender(queue_);
  const Record record{.seq = appender.next_seq(),
                      .event = parse_event(text),
                      .received_at = now,
                      .origin = fmt::format("{}{}", kResultOriginPrefix, sink_),
                      .arrived_at = queue_.steady_now()};
  Facts facts(*record.event);
  const Appender::Entry entry(facts);
  if (hops > kMaxHops) {
    log::warn(
        "sink {}: the result of #{} is filtered, because {} results in a row have caused each "
        "other",
        sink_, seq, kMaxHops);
    emitted.push_back(
        {record.seq, appender.add_concluded({record, {Cause::too_many_hops, hops}}, entry)});
  } else {
    appender.add_pending(record, entry);
    emitted.push_back({record.seq, Status::pending});
  }
  appender.flush();
  queue_.run("INSERT INTO results VALUES(?, ?)", record.seq, seq);
}

}  // namespace kite::queue
