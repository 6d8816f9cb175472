#include "queue/sinks.hpp"

#include <set>

#include "queue/outcomes.hpp"
#include "queue/runs.hpp"

namespace kite::queue {
namespace {

/// A few milliseconds of work, for which intake waits.
constexpr std::size_t kPageEvents = 1000;

std::optional<std::string> next_sink_with_backlog(Queue& queue, const std::string& after) {
  Rows rows = queue.query(
      "SELECT sink FROM deliveries INDEXED BY deliveries_waiting WHERE status = {ready} AND sink > "
      "? ORDER BY sink",
      after);
  if (!rows.next()) return std::nullopt;
  return rows.text(0);
}

}  // namespace

bool release_retyped(Queue& queue, const std::vector<SinkEntry>& sinks) {
  std::int64_t released = 0;
  for (const SinkEntry& sink : sinks) {
    if (!queue.integer("SELECT 1 FROM sinks WHERE name = ? AND type != ?", sink.name, sink.type))
      continue;
    released += queue.run(
        "UPDATE deliveries INDEXED BY deliveries_begun SET hold = {none}, progress = NULL WHERE "
        "sink = ? AND status = {ready} AND progress IS NOT NULL",
        sink.name);
  }
  return released > 0;
}

void register_sinks(Queue& queue, const std::vector<SinkEntry>& sinks) {
  std::set<std::string> gone;
  for (Rows rows = queue.query("SELECT name FROM sinks"); rows.next();) gone.insert(rows.text(0));
  for (const SinkEntry& sink : sinks) {
    gone.erase(sink.name);
    queue.run(
        "INSERT INTO sinks(name, type) VALUES(?1, ?2) ON CONFLICT DO UPDATE SET type = ?2 WHERE "
        "type != ?2",
        sink.name, sink.type);
  }
  for (const std::string& name : gone) {
    queue.run("DELETE FROM sinks WHERE name = ?", name);
    queue.run("DELETE FROM rate_uses WHERE sink = ?", name);
    queue.run("DELETE FROM spending WHERE sink = ?", name);
    queue.run("DELETE FROM sessions WHERE sink = ?", name);

    interrupt_runs(queue, name);
  }
}

std::optional<Orphans> orphan_page(Queue& queue, Instant now) {
  auto sink = next_sink_with_backlog(queue, "");
  while (sink && queue.integer("SELECT 1 FROM sinks WHERE name = ?", *sink))
    sink = next_sink_with_backlog(queue, *sink);
  if (!sink) return std::nullopt;

  std::vector<Seq> seqs;
  for (Rows rows = queue.query("SELECT seq FROM deliveries INDEXED BY deliveries_waiting WHERE "
                               "sink = ? AND status = {ready} LIMIT ?",
                               *sink, kPageEvents);
       rows.next();)
    seqs.push_back(rows.integer(0));
  Orphans orphans{*sink, seqs.size()};
  for (const Seq seq : seqs) {
    end_deliveries(queue, seq, *sink, Status::ready, Status::failed, Cause::sink_gone, now);
    if (is_settled(derive_status(queue, seq))) orphans.settled.push_back(seq);
  }
  return orphans;
}

}  // namespace kite::queue
