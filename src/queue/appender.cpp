#include "queue/appender.hpp"

#include "base/limits.hpp"
#include "base/utf8.hpp"
#include "event/facts.hpp"
#include "event/identity.hpp"
#include "queue/payloads.hpp"

namespace kite::queue {
namespace {

constexpr std::size_t kMaxLabelBytes = 256;
constexpr std::size_t kLargePayloadBytes = 1 * kMiB;

// With OR FAIL, SQLite need not prepare to undo one statement: any failure ends the transaction.
BulkInsert payload_insert(Queue& queue) {
  static const std::string kSql = BulkInsert::sql_for("INSERT OR FAIL INTO payloads", 2);
  return {queue, kSql};
}

BulkInsert event_insert(Queue& queue) {
  static const std::string kSql = BulkInsert::sql_for(
      "INSERT OR FAIL INTO events(seq, is_valid, id, source, type, origin, received_at, status, "
      "settled_at, reason, cause, about, importance, score_reason, replayed, lead, id_scope, "
      "hook, actor, long_type)",
      20);
  return {queue, kSql};
}

BulkInsert delivery_insert(Queue& queue) {
  static const std::string kSql = BulkInsert::sql_for(
      "INSERT OR FAIL INTO deliveries(seq, sink, status, reason, cause, about, updated_at)", 7);
  return {queue, kSql};
}

}  // namespace

Appender::Entry::Entry(Facts& facts)
    : compressed(compress_payload(facts.event().bytes())),
      id_scope(id_scope_of(facts.event())),
      hook(clip(facts.hook(), kMaxLabelBytes)),
      actor(clip(facts.actor(), kMaxLabelBytes)) {
  const Event& event = facts.event();
  identity = Digest::of_identity(event.source(), event.id(), id_scope);
  long_type = event.type() + clip(facts.long_type().substr(event.type().size()), kMaxLabelBytes);
}

struct Appender::Row {
  bool is_valid;
  std::string_view id;
  std::string_view source;
  std::string_view type;
  std::string_view origin;
  Instant received_at;
  Instant arrived_at;
  Status status = Status::pending;
  Reason reason;
  std::optional<Importance> importance;
  std::string_view score_reason;
};

Appender::Appender(Queue& queue)
    : queue_(queue),
      payloads_(payload_insert(queue)),
      events_(event_insert(queue)),
      deliveries_(delivery_insert(queue)) {}

Appender::Row Appender::begin_row(const Record& record, const Entry& entry) {
  queue_.digests().put(entry.identity, {record.seq});
  const Event& event = *record.event;
  return {true,          event.id(),         event.source(),   event.type(),
          record.origin, record.received_at, record.arrived_at};
}

void Appender::add(const Row& row, const Entry& entry) {
  const std::string_view compressed = entry.compressed;
  const Seq seq = queue_.take_seq();
  compressed.size() < kLargePayloadBytes ? payloads_.add(seq, Blob{compressed})
                                         : insert_large_payload(queue_, seq, compressed);
  events_.add(seq, row.is_valid, row.id, row.source, row.type, row.origin, row.received_at,
              row.status, row.status == Status::pending ? Instant() : row.arrived_at, row.reason,
              row.importance, or_null(row.score_reason), false,
              (row.received_at - row.arrived_at).count(), entry.id_scope, entry.hook, entry.actor,
              entry.long_type);
  queue_.counts().add("", row.status);
  // An event that queries can see may be removed, and its deliveries must go with it.
  if (events_.is_flushed()) deliveries_.flush();
  queue_.note_size_change(1);
}

Status Appender::add_concluded(const Decision& decision, const Entry& entry) {
  const Record& record = decision.record;
  Row row = begin_row(record, entry);
  row.status = Status::filtered;
  for (const Target& target : decision.targets) {
    const Status status = target.first_status();
    if (status == Status::ready) row.status = status;
    deliveries_.add(record.seq, target.sink, status, target.filtered_by, record.received_at);
    queue_.counts().add(target.sink, status);
  }
  row.reason = decision.filtered_by;
  if (decision.is_scored) row.importance = record.importance;
  row.score_reason = record.reason;
  add(row, entry);
  if (row.status == Status::ready) queue_.fresh().add(record);
  return row.status;
}

void Appender::add_pending(const Record& record, const Entry& entry) {
  add(begin_row(record, entry), entry);
}

Seq Appender::add_invalid(std::string_view bytes, std::string_view reason, std::string_view origin,
                          Instant now) {
  if (bytes.size() > kMaxEventBytes) bytes = bytes.substr(0, kOversizedSampleBytes);
  const auto salvage = [root = json::View(bytes)](std::string_view name) {
    return clip(root[name].text(), kMaxLabelBytes);
  };
  Entry entry;
  entry.compressed = compress_payload(bytes);
  add({false, salvage("id"), salvage("source"), salvage("type"), origin, now, queue_.steady_now(),
       Status::failed, std::string(reason)},
      entry);
  return queue_.last_seq();
}

void Appender::flush() {
  payloads_.flush();
  events_.flush();
  deliveries_.flush();
}

}  // namespace kite::queue
