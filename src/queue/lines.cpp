#include "queue/lines.hpp"

namespace kite::queue {

void keep_lines_tidy(Database& database) {
  database.run_script(with_numbers(R"sql(
CREATE TEMP TRIGGER delivery_released AFTER UPDATE OF hold ON main.deliveries
WHEN old.hold != {none} AND new.hold < {cleared} BEGIN
  DELETE FROM lines WHERE seq = old.seq AND sink = old.sink AND (new.hold = {none} OR gate != {supersede});
END;

CREATE TEMP TRIGGER delivery_gone AFTER DELETE ON main.deliveries WHEN old.hold != {none}
BEGIN DELETE FROM lines WHERE seq = old.seq AND sink = old.sink; END;

CREATE TEMP TRIGGER line_left AFTER DELETE ON main.lines WHEN old.gate IN ({order}, {rate}) BEGIN
  UPDATE lines SET due = 0 WHERE sink = old.sink AND gate = old.gate AND seq = (
    SELECT min(seq) FROM lines INDEXED BY lines_by_key
    WHERE sink = old.sink AND gate = old.gate AND key = old.key AND place = 0);
END;

-- An approval covers an event's retries, but not its coming back after it has ended.
CREATE TEMP TRIGGER delivery_reopened AFTER UPDATE OF replayed ON main.deliveries
WHEN old.status != {ready} AND new.status = {ready}
BEGIN DELETE FROM approvals WHERE seq = old.seq AND sink = old.sink; END;
)sql"));
}

void Line::join(Seq seq, bool passes, std::optional<Instant> due) const {
  database.run("INSERT OR REPLACE INTO lines VALUES(?, ?, ?, ?, ?, ?)", seq, sink, gate, Blob{key},
               passes, due);
}

void Line::let_pass(Seq seq) const {
  database.run("UPDATE lines SET place = 1, due = NULL WHERE seq = ? AND sink = ? AND gate = ?",
               seq, sink, gate);
}

void Line::leave(Seq seq) const {
  database.run("DELETE FROM lines WHERE seq = ? AND sink = ? AND gate = ?", seq, sink, gate);
}

void Line::set_due(Seq seq, std::optional<Instant> due) const {
  database.run(
      "UPDATE lines SET due = ?1 WHERE seq = ?2 AND sink = ?3 AND gate = ?4 AND due IS NOT ?1", due,
      seq, sink, gate);
}

std::optional<Line::Waiter> Line::first_waiting() const {
  Rows rows = database.query(
      "SELECT seq, due FROM lines INDEXED BY lines_by_key WHERE sink = ? AND gate = ? AND key = ? "
      "AND place = 0 ORDER BY seq",
      sink, gate, Blob{key});
  if (!rows.next()) return std::nullopt;
  return Waiter{rows.integer(0), rows.is_null(1) ? std::nullopt : std::optional(rows.instant(1))};
}

std::int64_t Line::count_passed() const {
  return database
      .integer("SELECT count(*) FROM lines WHERE sink = ? AND gate = ? AND key = ? AND place = 1",
               sink, gate, Blob{key})
      .value_or(0);
}

std::optional<DueLine> first_due(Database& database, std::string_view sink, Hold gate) {
  Rows rows = database.query(
      "SELECT key, seq, due FROM lines INDEXED BY lines_by_due WHERE sink = ? AND gate = ? AND due "
      "IS NOT NULL ORDER BY due",
      sink, gate);
  if (!rows.next()) return std::nullopt;
  return DueLine{{database, sink, gate, rows.text(0)}, rows.integer(1), rows.instant(2)};
}

std::optional<std::string> uncounted_rate_key(Database& database, std::string_view sink, Seq seq) {
  Rows rows = database.query(
      "SELECT key FROM lines WHERE seq = ? AND sink = ? AND gate = {rate} AND place = 1", seq,
      sink);
  return rows.next() ? std::optional(rows.text(0)) : std::nullopt;
}

void add_rate_use(const Line& line, Seq seq, Instant at) {
  line.database.run(
      "UPDATE lines SET place = 2 WHERE seq = ? AND sink = ? AND gate = {rate} AND place = 1", seq,
      line.sink);
  line.database.run("INSERT INTO rate_uses VALUES(?, ?, ?, ?)", line.sink, Blob{line.key}, at, seq);
  // Only now is it known when the next one has room.
  if (const auto next = line.first_waiting(); next && !next->due)
    line.set_due(next->seq, Instant());
}

void refund_rate_use(const Line& line, Seq seq) {
  Database& database = line.database;
  database.run(
      "DELETE FROM rate_uses WHERE rowid = (SELECT rowid FROM rate_uses WHERE sink = ? AND seq = ? "
      "AND key = ? ORDER BY at DESC)",
      line.sink, seq, Blob{line.key});
  if (database.run("UPDATE lines SET place = 0, due = 0 WHERE seq = ? AND sink = ? AND gate = "
                   "{rate} AND place = 2",
                   seq, line.sink) == 0) {
    // It has ended meanwhile, and its room is the next one's.
    if (const auto next = line.first_waiting()) line.set_due(next->seq, Instant());
    return;
  }
  // If the attempt outlasted the span, its room has gone to a later event, which would overtake it.
  const auto latest = database.integer(
      "SELECT max(seq) FROM lines INDEXED BY lines_by_key WHERE sink = ? AND gate = {rate} AND "
      "place = 1 AND seq > ? AND key = ?",
      line.sink, seq, Blob{line.key});
  database.run("UPDATE lines SET place = 0 WHERE seq = ? AND sink = ? AND gate = {rate}", latest,
               line.sink);
  database.run("UPDATE deliveries SET hold = {rate} WHERE seq IN (?, ?) AND sink = ?", seq, latest,
               line.sink);
}

}  // namespace kite::queue
