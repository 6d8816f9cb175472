#include "queue/report.hpp"

#include <map>

#include "queue/payloads.hpp"

namespace kite::queue {
namespace {

std::optional<Instant> waiting_since(Queue& queue, const std::string& sink) {
  Rows rows = queue.query(
      "SELECT received_at FROM events "
      "WHERE seq = (SELECT min(seq) FROM deliveries WHERE sink = ? AND status = 2)",
      sink);
  if (!rows.next()) return std::nullopt;
  return rows.instant(0);
}

}  // namespace

std::vector<Summary> list_events(Queue& queue, const Selection& selection, std::size_t limit) {
  Rows rows = queue.query(
      R"sql(
      SELECT seq, status, importance, id, source, type, received_at, coalesce(reason,
        (SELECT d.reason FROM deliveries d
          WHERE d.seq = e.seq AND (d.status = 4 OR (d.status = 5 AND e.status = 5))
          ORDER BY d.status),
        score_reason)
      FROM events e
      WHERE seq BETWEEN coalesce(?6, 0) AND coalesce(?6, 9223372036854775807)
        AND (?1 IS NULL OR status = ?1 OR (?1 = 4 AND status = 2
             AND EXISTS (SELECT 1 FROM deliveries d WHERE d.seq = e.seq AND d.status = 4)))
        AND (?2 IS NULL OR instr(source, ?2) OR instr(type, ?2))
        AND (?3 IS NULL OR importance = ?3)
        AND (?4 IS NULL OR received_at >= ?4)
        AND (?5 IS NULL OR id = ?5)
      ORDER BY seq DESC LIMIT ?7)sql",
      selection.status, selection.source, selection.importance, selection.since, selection.id,
      selection.seq, limit);
  std::vector<Summary> found;
  while (rows.next()) {
    found.push_back({rows.integer(0), rows.as<Status>(1),
                     rows.is_null(2) ? std::nullopt : std::optional(rows.as<Importance>(2)),
                     rows.text(3), rows.text(4), rows.text(5), rows.instant(6), rows.text(7)});
  }
  return found;
}

Story read_story(Queue& queue, Seq seq) {
  Story story;
  story.bytes = read_payload(queue, seq);
  for (Rows rows = queue.query("SELECT origin, score_reason, object "
                               "FROM events LEFT JOIN enrichments USING(seq) WHERE seq = ?",
                               seq);
       rows.next();) {
    story.origin = rows.text(0);
    story.score_reason = rows.text(1);
    story.enrichment = rows.text(2);
  }
  for (Rows rows = queue.query(
           "SELECT sink, status, attempts, "
           "coalesce(CASE status WHEN 2 THEN 'the sink is unavailable: ' || trouble END, reason), "
           "updated_at FROM deliveries LEFT JOIN sinks ON name = sink WHERE seq = ?",
           seq);
       rows.next();) {
    story.deliveries.push_back(
        {rows.text(0), rows.as<Status>(1), rows.as<unsigned>(2), rows.text(3), rows.instant(4)});
  }
  for (Rows rows = queue.query("SELECT at, text FROM history WHERE seq = ? ORDER BY rowid", seq);
       rows.next();) {
    story.history.push_back({rows.instant(0), rows.text(1)});
  }
  return story;
}

Stats read_stats(Queue& queue) {
  const Transaction snapshot(queue, Database::Access::read);
  Stats stats;
  for (Rows rows = queue.query("SELECT status, count(*) FROM events GROUP BY status");
       rows.next();) {
    stats.counts.at(rows.as<std::size_t>(0)) = rows.integer(1);
  }
  std::map<std::string, SinkStats> sinks;
  for (Rows rows = queue.query("SELECT name, type, trouble FROM sinks"); rows.next();) {
    sinks[rows.text(0)] = {.type = rows.text(1), .trouble = rows.text(2)};
  }
  // Counted here, because GROUP BY would sort every row first.
  for (Rows rows = queue.query("SELECT sink, status FROM deliveries"); rows.next();) {
    ++sinks[rows.text(0)].counts.at(rows.as<std::size_t>(1));
  }
  for (auto& [name, sink] : sinks) {
    sink.name = name;
    sink.waiting_since = waiting_since(queue, name);
    stats.sinks.push_back(std::move(sink));
  }
  return stats;
}

std::int64_t count_waiting(Queue& queue) {
  return queue.integer("SELECT count(*) FROM events WHERE status <= 2").value_or(0);
}

}  // namespace kite::queue
