#include "queue/events.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "base/utf8.hpp"
#include "queue/deliveries.hpp"
#include "queue/payloads.hpp"

namespace kite::queue {
namespace {

constexpr std::size_t kMaxSalvagedAttributeBytes = 256;

/// FNV-1a. It is part of the format, and only narrows the search: the texts are compared too.
std::int64_t identity_of(const Event& event) {
  std::uint64_t hash = 0xCBF29CE484222325U;
  for (const std::string* text : {&event.source(), &event.id()}) {
    for (const char c : *text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001B3U;
  }
  return static_cast<std::int64_t>(hash);
}

struct Row {
  Seq seq;
  std::optional<std::int64_t> identity;
  std::string_view id;
  std::string_view source;
  std::string_view type;
  std::string_view origin;
  Instant received_at;
  Status status = Status::pending;
  std::string_view reason;
  std::optional<Importance> importance;
  std::string_view score_reason;
};

Row row_for(const Record& record, std::string_view origin) {
  const Event& event = *record.event;
  return {record.seq, identity_of(event), event.id(), event.source(), event.type(),
          origin,     record.received_at};
}

void insert(Queue& queue, const Row& row) {
  queue.run("INSERT INTO events VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)", row.seq,
            row.identity, row.id, row.source, row.type, row.origin, row.received_at, row.status,
            is_settled(row.status) ? row.received_at : Instant(), or_null(row.reason),
            row.importance, or_null(row.score_reason));
  queue.note_size_change(1);
}

/// Returns whether any sink is to get the event.
bool add_deliveries(Queue& queue, const Passage& passage, Instant now) {
  bool any_ready = false;
  for (const Target& target : passage.targets) {
    const bool is_ready = target.filtered_by.empty();
    any_ready = any_ready || is_ready;
    // A revived event may have been to some of these already.
    queue.run(
        "INSERT OR IGNORE INTO deliveries(seq, sink, status, reason, updated_at) "
        "VALUES(?, ?, ?, ?, ?)",
        passage.record.seq, target.sink, is_ready ? Status::ready : Status::filtered,
        or_null(target.filtered_by), now);
  }
  return any_ready;
}

}  // namespace

std::optional<Seq> find_same(Queue& queue, const Event& event) {
  return queue.integer("SELECT seq FROM events WHERE identity = ? AND source = ? AND id = ?",
                       identity_of(event), event.source(), event.id());
}

bool was_evicted(Queue& queue, const Event& event) {
  return queue
      .integer("SELECT 1 FROM evicted WHERE identity = ? AND source = ? AND id = ?",
               identity_of(event), event.source(), event.id())
      .has_value();
}

Status add_concluded(Queue& queue, const Passage& passage, std::string_view origin) {
  const Record& record = passage.record;
  Row row = row_for(record, origin);
  row.status =
      add_deliveries(queue, passage, record.received_at) ? Status::ready : Status::filtered;
  row.reason = passage.filtered_by;
  if (passage.filtered_by.empty()) row.importance = record.importance;
  row.score_reason = record.reason;
  insert(queue, row);
  return row.status;
}

void add_pending(Queue& queue, const Record& record, std::string_view origin) {
  insert(queue, row_for(record, origin));
}

Seq add_invalid(Queue& queue, std::string_view bytes, std::string_view reason,
                std::string_view origin, Instant now) {
  if (bytes.size() > kMaxEventBytes) bytes = bytes.substr(0, kOversizedSampleBytes);
  const auto salvage = [root = json::View(bytes)](std::string_view name) {
    return clip(root[name].text(), kMaxSalvagedAttributeBytes);
  };
  const Seq seq = append_payload(queue, bytes);
  insert(queue, {seq, std::nullopt, salvage("id"), salvage("source"), salvage("type"), origin, now,
                 Status::failed, reason});
  return seq;
}

std::vector<Record> take_pending(Queue& queue, std::size_t max_count, std::size_t max_bytes) {
  std::vector<Record> taken;
  for (std::size_t bytes = 0; taken.size() < max_count && bytes < max_bytes;) {
    const auto seq =
        queue.integer("SELECT seq FROM events WHERE status = 0 AND settled_at = 0 ORDER BY seq");
    if (!seq) break;
    queue.run("UPDATE events SET status = 1 WHERE seq = ?", *seq);
    taken.push_back(read_record(queue, *seq));
    bytes += taken.back().bytes();
  }
  return taken;
}

std::int64_t release_enriching(Queue& queue) {
  return queue.run("UPDATE events SET status = 0 WHERE status = 1");
}

Status conclude(Queue& queue, const Passage& passage, Instant now) {
  const Record& record = passage.record;
  const bool was_flushed =
      queue.run("UPDATE events SET reason = ?, importance = ?, score_reason = ? WHERE seq = ?",
                or_null(passage.filtered_by), record.importance, or_null(record.reason),
                record.seq) == 0;
  if (was_flushed) return Status::filtered;
  if (!record.enrichment.empty()) {
    queue.run("INSERT OR REPLACE INTO enrichments VALUES(?, ?)", record.seq, record.enrichment);
  }
  add_deliveries(queue, passage, now);
  queue.run(
      "UPDATE deliveries SET replayed = 1 WHERE seq = ?1 AND (SELECT replayed FROM events WHERE "
      "seq = ?1)",
      record.seq);
  return derive_status(queue, record.seq, now);
}

void route_afresh(Queue& queue, Seq seq) {
  queue.run(
      "UPDATE events SET status = 0, settled_at = 0, reason = NULL, replayed = 1 WHERE seq = ?",
      seq);
}

void set_aside(Queue& queue, Seq seq, std::string_view reason, Instant now) {
  queue.run("UPDATE events SET status = 4, settled_at = ?, reason = ? WHERE seq = ?", now, reason,
            seq);
}

void add_history(Queue& queue, Seq seq, Instant at, std::string_view text) {
  queue.run("INSERT INTO history SELECT seq, ?, ? FROM events WHERE seq = ?", at, text, seq);
}

std::optional<DedupMemory::Sighting> StoredDedupMemory::recall(const std::string& key) {
  Rows rows = queue_.query("SELECT seq, seen_at FROM dedup WHERE key = ?", Blob{key});
  if (!rows.next()) return std::nullopt;
  return Sighting{rows.integer(0), rows.instant(1)};
}

void StoredDedupMemory::remember(const std::string& key, Sighting sighting) {
  queue_.run("INSERT OR REPLACE INTO dedup VALUES(?, ?, ?)", Blob{key}, sighting.first,
             sighting.at);
}

void StoredDedupMemory::forget_before(Instant cutoff) {
  queue_.run("DELETE FROM dedup WHERE seen_at < ?", cutoff);
}

}  // namespace kite::queue
