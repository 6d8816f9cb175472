#include "sinks/mcp/event_view.hpp"

#include <algorithm>
#include <cctype>
#include <vector>

#include "base/text.hpp"
#include "event/field_path.hpp"
#include "sinks/mcp/rpc.hpp"

namespace kite::mcp {
namespace {

/// A result holds its value twice, once of them escaped, and clients refuse lines of some
/// megabytes.
constexpr std::size_t kMaxValueBytes = 1 * kMiB;
/// Small enough for a model to take in.
constexpr std::size_t kSliceBytes = 64 * kKiB;
constexpr std::size_t kMaxOutlineFields = 40;

std::string path_to(const std::string& parent, const std::string& key) {
  const bool is_plain = !key.empty() && std::all_of(key.begin(), key.end(), [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_';
  });
  const std::string shown = excerpt(key);
  return is_plain ? parent + "." + shown.substr(1, shown.size() - 2) : parent + "[" + shown + "]";
}

/// Where a client can go from a value that is too large.
std::string outline(const std::string& path, json::View value) {
  std::vector<std::string> fields;
  std::size_t count = 0;
  for (const json::Child& member : value.members()) {
    if (++count > kMaxOutlineFields) continue;
    fields.push_back(
        fmt::format("{} ({} bytes)", path_to(path, member.key.text()), member.value.raw().size()));
  }
  if (count > fields.size()) fields.push_back(fmt::format("and {} more", count - fields.size()));
  if (count > 0) return " Its fields: " + join(fields, ", ");
  for ([[maybe_unused]] const json::Child& item : value.items()) ++count;
  return count == 0 ? "" : fmt::format(" Its items: {0}[0] to {0}[{1}]", path, count - 1);
}

void check_size(const std::string& path, json::View value) {
  if (value.raw().size() <= kMaxValueBytes) return;
  throw Error(
      "{} is {} bytes, and a result holds at most {}. Call get_event with `path` for one field, or "
      "with `path` and `offset` (start at 0) for the text in slices.{}",
      path, value.raw().size(), kMaxValueBytes, outline(path, value));
}

json::View value_at(const Record& record, const std::string& path) {
  const FieldPath field(path);
  json::View value = field.find(*record.event);
  constexpr std::string_view kEnrichment = "enrichment";
  if (value.is(json::Kind::absent) && path.starts_with(kEnrichment)) {
    const std::string_view rest = std::string_view(path).substr(kEnrichment.size());
    const json::View enrichment(record.enrichment);
    if (rest.empty()) value = enrichment;
    if (rest.starts_with('.') || rest.starts_with('[')) {
      value = FieldPath("$" + std::string(rest)).find(enrichment);
    }
  }
  if (value.is(json::Kind::absent)) {
    throw Error("the event has nothing at {}. A path starts at the event, as in data.commits[0].id",
                excerpt(path));
  }
  return value;
}

/// The start of the character that the byte at `offset` belongs to.
std::size_t character_start(std::string_view text, std::size_t offset) {
  if (offset >= text.size()) return text.size();
  while (offset > 0 && (static_cast<unsigned char>(text[offset]) & 0xC0U) == 0x80U) --offset;
  return offset;
}

void add_slice(json::Object& details, std::string_view text, std::size_t offset) {
  const std::size_t start = character_start(text, offset);
  const std::size_t end = character_start(text, start + kSliceBytes);
  details.add("text", text.substr(start, end - start))
      .add("next_offset", end < text.size() ? std::optional(end) : std::nullopt)
      .add("total_bytes", text.size());
}

json::Object attributes_of(const Entry& entry, std::string_view type_key) {
  return json::Object()
      .add("seq", entry.seq)
      .add("id", entry.id)
      .add("source", entry.source)
      .add(type_key, entry.type)
      .add("time", entry.time)
      .add("summary", entry.summary)
      .add("received_at", format_time(entry.received_at))
      .add("importance", name_of(entry.importance));
}

}  // namespace

json::Object summary_of(const Entry& entry) { return attributes_of(entry, "type"); }

std::vector<const Entry*> matches_of(const Inbox& inbox, const ListQuery& query) {
  std::vector<const Entry*> found;
  for (const auto& [position, item] : inbox.items()) {
    const Entry& entry = item.entry;
    if (contains(entry.source, query.source) && contains(entry.type, query.type) &&
        entry.importance >= query.lowest &&
        (query.among == nullptr || std::ranges::binary_search(*query.among, position))) {
      found.push_back(&entry);
    }
  }
  std::sort(found.begin(), found.end(),
            [](const Entry* a, const Entry* b) { return a->seq > b->seq; });
  found.resize(std::min(found.size(), query.limit));
  return found;
}

json::Object list_of(const std::vector<const Entry*>& entries) {
  json::Array events;
  for (const Entry* entry : entries) events.add(summary_of(*entry));
  return json::Object().add("count", entries.size()).add("events", events);
}

json::Object details_of(const Record& record, const Selection& selection) {
  json::Object details = attributes_of(Entry::of(record), "event_type");
  const auto add_whole = [&](std::string_view key, const std::string& path, json::View value) {
    check_size(path, value);
    details.add(key, value);
  };
  if (!selection.path && !selection.offset) {
    add_whole("data", "data", record.event->data());
    if (const json::View binary = record.event->member("data_base64"); binary.has_value()) {
      add_whole("data_base64", "data_base64", binary);
    }
    add_whole("enrichment", "enrichment", json::View(record.enrichment));
    return details;
  }
  const std::string path = selection.path.value_or("data");
  const json::View value = value_at(record, path);
  details.add("path", path);
  if (selection.offset) {
    add_slice(details, value.raw(), *selection.offset);
  } else {
    add_whole("value", path, value);
  }
  return details;
}

}  // namespace kite::mcp
