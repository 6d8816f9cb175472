#include "sinks/mcp/events/interest.hpp"

#include <algorithm>

#include "base/crypto.hpp"
#include "event/identity.hpp"
#include "json/compare.hpp"
#include "sinks/mcp/catalog.hpp"
#include "sinks/mcp/event_view.hpp"
#include "sinks/mcp/match.hpp"

namespace kite::mcp {
namespace {

/// It keeps an occurrence well within the 256 KiB that receivers expect.
constexpr std::size_t kMaxDataBytes = 64 * kKiB;
constexpr std::size_t kIdDigestBytes = 8;
constexpr std::string_view kIncludeData = "include_data";

constexpr std::string_view kPayloadSchema = R"({"type": "object",
  "required": ["seq", "id", "source", "type", "received_at", "importance"], "properties": {
  "seq": {"type": "integer", "description": "For get_event."},
  "id": {"type": "string"}, "source": {"type": "string"}, "type": {"type": "string"},
  "time": {"type": ["string", "null"]}, "summary": {"type": ["string", "null"]},
  "received_at": {"type": "string", "format": "date-time"},
  "importance": {"type": "string", "enum": ["low", "normal", "high", "critical"]},
  "data": {"description": "What the sender sent."}, "data_base64": {"type": "string"},
  "enrichment": {"type": "object"},
  "data_omitted": {"type": "boolean", "description": "Read the data with get_event."}}})";

/// An id is unique only within its source, and a client would drop a replay as a duplicate.
std::string event_id(const Entry& entry, const Published& published) {
  const std::int64_t replay = published.publication.replay;
  return fmt::format("{}~{}{}", entry.id,
                     to_hex(identity_digest(*published.record.event).substr(0, kIdDigestBytes)),
                     replay == 0 ? "" : fmt::format("~{}", replay));
}

}  // namespace

Refusal invalid(std::string why) { return Refusal({Code::invalid_params, std::move(why)}); }

Refusal exhausted(std::string_view limit, std::size_t max) {
  return Refusal({Code::resource_exhausted, fmt::format("there are {} {} already", max, limit),
                  json::Object().add("limit", limit).add("max", max)});
}

std::optional<std::uint64_t> count_in(json::View params, std::string_view name, std::uint64_t min) {
  const json::View given = params[name];
  if (!given.has_value()) return std::nullopt;
  const auto count = given.is(json::Kind::number) ? given.unsigned_integer() : std::nullopt;
  if (!count || *count < min)
    throw invalid(fmt::format(R"("{}" must be a whole number of at least {})", name, min));
  return count;
}

std::optional<Millis> millis_in(json::View params, std::string_view name, Millis min, Millis max) {
  const auto count = count_in(params, name);
  if (!count) return std::nullopt;
  return std::max(min, Millis(std::min(*count, static_cast<std::uint64_t>(max.count()))));
}

Interest::Interest(json::View params) : name_(params["name"].text()) {
  if (!params["name"].is(json::Kind::string)) throw invalid(R"("name" must be a string)");
  const json::View arguments =
      params["arguments"].has_value() ? params["arguments"] : json::View("{}");
  if (!arguments.is(json::Kind::object)) throw invalid(R"("arguments" must be an object)");
  arguments_ = json::canonical(arguments);
  if (arguments_.size() > kMaxRuleBytes)
    throw invalid(fmt::format(R"("arguments" must be at most {} bytes)", kMaxRuleBytes));
  // A stored subscription has only this form, and must be read as its request was.
  json::Object rule;
  for (const auto& [key, value] : json::View(arguments_).members()) {
    if (!key.equals(kIncludeData)) {
      rule.add(key.text(), value);
    } else if (value.is(json::Kind::boolean)) {
      includes_data_ = value.is_true();
    } else {
      throw invalid(fmt::format(R"("{}" must be true or false)", kIncludeData));
    }
  }
  try {
    takes_ = [name = name_, matches = filter_of(json::View(rule.text()))](const Record& record) {
      return (name == kAnyEvent || record.event->type() == name) && matches(record);
    };
  } catch (const Error& error) {
    throw invalid(error.what());
  }
}

json::Object Interest::describe(std::string_view name, const json::Array& modes) {
  static const json::Object input =
      json::Object()
          .add("type", "object")
          .add("additionalProperties", false)
          .add("properties",
               rule_properties().add(
                   kIncludeData,
                   json::Object()
                       .add("type", "boolean")
                       .add("default", true)
                       .add("description", "Send the event's data too, if it is at most 64 KiB.")));
  return json::Object()
      .add("name", name)
      .add("description", fmt::format("An event of {} that fits all the arguments.{}",
                                      name == kAnyEvent ? "any type" : "this type", kUntrusted))
      .add("delivery", modes)
      .add("inputSchema", input)
      .add("payloadSchema", json::View(kPayloadSchema));
}

json::Object Interest::occurrence(const Published& published) const {
  const Record& record = published.record;
  const Entry entry = Entry::of(record);
  json::Object payload = summary_of(entry);
  const json::View data = record.event->data();
  const json::View binary = record.event->member("data_base64");
  if (includes_data_ &&
      data.raw().size() + binary.raw().size() + record.enrichment.size() <= kMaxDataBytes) {
    payload.add("data", data);
    if (binary.is(json::Kind::string)) payload.add("data_base64", binary);
    if (!record.enrichment.empty()) payload.add("enrichment", json::View(record.enrichment));
  } else {
    payload.add("data_omitted", true);
  }
  return json::Object()
      .add("eventId", event_id(entry, published))
      .add("name", name_)
      .add("timestamp", format_time(record.received_at))
      .add("data", payload);
}

Start::Start(json::View params, const Journal& journal, Instant now) : after(journal.last()) {
  const auto max_age = millis_in(params, "maxAgeMs", Millis(0), kMaxDuration);
  if (!params["cursor"].has_value()) return;
  const auto cursor = Cursor::parse(params["cursor"].text());
  if (!cursor) throw invalid(excerpt(params["cursor"].word()) + " is no cursor of this server");
  is_foreign = cursor->series != journal.series() || cursor->position > journal.last();
  after = is_foreign ? 0 : cursor->position;
  if (max_age) since = now - *max_age;
}

}  // namespace kite::mcp
