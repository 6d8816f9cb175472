#include "queue/deliveries.hpp"

#include <algorithm>
#include <limits>

#include "queue/events.hpp"
#include "queue/payloads.hpp"

namespace kite::queue {
namespace {

std::optional<Seq> first_waiting_for_hooks(Queue& queue) {
  return queue.integer(
      "SELECT min(seq) FROM ("
      "SELECT min(seq) AS seq FROM events WHERE status = 0 AND settled_at = 0 UNION ALL "
      "SELECT min(seq) FROM events WHERE status = 1 AND settled_at = 0)");
}

std::int64_t orphan_all(Queue& queue, const std::string& sink, Instant now) {
  std::int64_t count = 0;
  while (const auto seq =
             queue.integer("SELECT min(seq) FROM deliveries WHERE sink = ? AND status = 2", sink)) {
    queue.run(
        "UPDATE deliveries SET status = 4, reason = 'the sink is no longer in the manifest', "
        "updated_at = ? WHERE seq = ? AND sink = ?",
        now, *seq, sink);
    derive_status(queue, *seq, now);
    ++count;
  }
  return count;
}

}  // namespace

std::vector<Orphans> register_sinks(Queue& queue, const std::vector<SinkEntry>& sinks,
                                    Instant now) {
  std::vector<std::string> gone;
  for (Rows rows = queue.query("SELECT name FROM sinks"); rows.next();) {
    if (std::none_of(sinks.begin(), sinks.end(),
                     [&](const SinkEntry& sink) { return sink.name == rows.view(0); })) {
      gone.push_back(rows.text(0));
    }
  }
  std::vector<Orphans> orphans;
  for (const std::string& name : gone) {
    queue.run("DELETE FROM sinks WHERE name = ?", name);
    if (const auto count = orphan_all(queue, name, now); count > 0)
      orphans.push_back({name, count});
  }
  for (const SinkEntry& sink : sinks) {
    queue.run(
        "INSERT INTO sinks VALUES(?1, ?2, NULL) "
        "ON CONFLICT DO UPDATE SET type = ?2 WHERE type != ?2",
        sink.name, sink.type);
  }
  return orphans;
}

Page read_waiting(Queue& queue, std::string_view sink, const PageRequest& request) {
  const Transaction snapshot(queue, Database::Access::read);
  Rows rows = queue.query(
      "SELECT seq, attempts, replayed FROM deliveries INDEXED BY deliveries_waiting "
      "WHERE sink = ? AND status = 2 AND seq > ? AND seq < ? ORDER BY seq",
      sink, request.after,
      first_waiting_for_hooks(queue).value_or(std::numeric_limits<Seq>::max()));
  Page page;
  for (std::size_t bytes = 0; rows.next(); bytes += page.items.back().record.bytes()) {
    page.more = page.items.size() >= request.max_count || bytes >= request.max_bytes;
    if (page.more) break;
    page.items.push_back(
        {read_record(queue, rows.integer(0)), rows.as<unsigned>(1), rows.integer(2) != 0});
  }
  return page;
}

Status apply_update(Queue& queue, std::string_view sink, const DeliveryUpdate& update) {
  const auto changed = queue.run(
      "UPDATE deliveries SET status = ?, attempts = ?, reason = ?, updated_at = ? "
      "WHERE seq = ? AND sink = ? AND status = 2",
      update.status, update.attempts, or_null(update.reason), update.at, update.seq, sink);
  if (changed == 0) return status_of(queue, update.seq);
  if (update.attempt_failed) {
    add_history(
        queue, update.seq, update.at,
        fmt::format("sink {}: attempt {} failed: {}", sink, update.attempts, update.reason));
  }
  return derive_status(queue, update.seq, update.at);
}

void set_trouble(Queue& queue, std::string_view sink, std::string_view trouble) {
  queue.run("UPDATE sinks SET trouble = ?1 WHERE name = ?2 AND trouble IS NOT ?1", or_null(trouble),
            sink);
}

Status derive_status(Queue& queue, Seq seq, Instant now) {
  Status status = Status::filtered;
  for (Rows rows = queue.query("SELECT status FROM deliveries WHERE seq = ?", seq); rows.next();) {
    const auto own = rows.as<Status>(0);
    if (own == Status::ready || (status != Status::ready && own == Status::failed) ||
        status == Status::filtered) {
      status = own;
    }
  }
  queue.run("UPDATE events SET status = ?1, settled_at = ?2 WHERE seq = ?3 AND status != ?1",
            status, is_settled(status) ? now : Instant(), seq);
  return status;
}

Status status_of(Queue& queue, Seq seq) {
  const auto status = queue.integer("SELECT status FROM events WHERE seq = ?", seq);
  return status ? static_cast<Status>(*status) : Status::filtered;
}

bool revive(Queue& queue, Seq seq, const Event& event, Instant now) {
  const bool sinks_take_it =
      queue.run(
          "UPDATE deliveries SET status = 2, attempts = 0, replayed = 1, updated_at = ? "
          "WHERE seq = ? AND status = 4 AND sink IN (SELECT name FROM sinks)",
          now, seq) > 0;
  if (sinks_take_it) {
    derive_status(queue, seq, now);
  } else if (status_of(queue, seq) == Status::failed) {
    // It was damaged before it was routed, or its sink is gone: route it afresh.
    queue.run("UPDATE events SET status = 0, settled_at = 0, reason = NULL WHERE seq = ?", seq);
  } else {
    return false;
  }
  if (!read_record(queue, seq).event) replace_payload(queue, seq, event.bytes());
  add_history(queue, seq, now, "revived, because it arrived again");
  return true;
}

std::optional<std::string> slowest_consumer(Queue& queue) {
  const auto for_hooks = first_waiting_for_hooks(queue);
  Rows rows = queue.query(
      "SELECT name, trouble, (SELECT min(seq) FROM deliveries WHERE sink = name AND status = 2) "
      "AS oldest FROM sinks WHERE oldest IS NOT NULL ORDER BY oldest, trouble IS NULL");
  if (rows.next() && (!for_hooks || rows.integer(2) < *for_hooks)) {
    return fmt::format("sink \"{}\"{}", rows.view(0),
                       rows.is_null(1) ? "" : fmt::format(" ({})", rows.view(1)));
  }
  if (for_hooks) return "the enrichment hooks";
  return std::nullopt;
}

}  // namespace kite::queue
