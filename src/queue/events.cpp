#include "queue/events.hpp"

#include "base/text.hpp"
#include "queue/deliveries.hpp"
#include "queue/outcomes.hpp"
#include "queue/payloads.hpp"
#include "queue/retention.hpp"

namespace kite::queue {

std::optional<Seq> find_same(Queue& queue, Digest identity) {
  const auto found = queue.digests().find(identity);
  return found ? std::optional(found->seq) : std::nullopt;
}

std::vector<Record> take_pending(Queue& queue, std::size_t max_count, std::size_t max_bytes) {
  std::vector<Record> taken;
  for (std::size_t bytes = 0; taken.size() < max_count && bytes < max_bytes;) {
    const auto seq = queue.integer(
        "SELECT seq FROM events WHERE status = {pending} AND {indexed} AND settled_at = 0 ORDER BY "
        "seq");
    if (!seq) break;
    queue.run("UPDATE events SET status = tally('', status, {enriching}) WHERE seq = ?", *seq);
    taken.push_back(read_record(queue, *seq));
    bytes += taken.back().bytes();
  }
  return taken;
}

std::int64_t release_enriching(Queue& queue) {
  return queue.run(
      "UPDATE events SET status = tally('', status, {pending}) WHERE status = {enriching} AND "
      "{indexed}");
}

Status conclude(Queue& queue, const Decision& decision, Instant now) {
  const Record& record = decision.record;
  const bool was_flushed =
      queue.run(
          "UPDATE events SET reason = ?, cause = ?, about = ?, importance = ?, score_reason = ? "
          "WHERE seq = ?",
          decision.filtered_by, record.importance, or_null(record.reason), record.seq) == 0;
  if (was_flushed) return Status::filtered;
  if (!record.enrichment.empty()) {
    queue.run("INSERT OR REPLACE INTO enrichments VALUES(?, ?)", record.seq, record.enrichment);
  }
  // A revived event may have been to some of its sinks already.
  for (const Target& target : decision.targets) add_delivery(queue, record.seq, target, now);
  queue.run(
      "UPDATE deliveries SET replayed = 1 WHERE seq = ?1 AND (SELECT replayed FROM events WHERE "
      "seq = ?1)",
      record.seq);
  return derive_status(queue, record.seq);
}

void route_afresh(Queue& queue, Seq seq) {
  queue.fresh().drop_through(seq);
  queue.run(
      "UPDATE events SET status = tally('', status, {pending}), settled_at = 0, {no_reason}, "
      "replayed = 1 WHERE seq = "
      "?",
      seq);
}

void set_aside(Queue& queue, Seq seq, const Reason& reason) {
  queue.run(
      "UPDATE events SET status = tally('', status, {failed}), settled_at = ?, reason = ?, cause = "
      "?, about = ? WHERE "
      "seq = ?",
      queue.steady_now(), reason, seq);
}

Withdrawal withdraw(Queue& queue, const std::vector<Seq>& seqs, const std::string& origin,
                    const std::optional<Key>& dedup_key) {
  Withdrawal result;
  for (const Seq seq : seqs) {
    if (queue.integer(
            "SELECT 1 FROM deliveries WHERE seq = ? AND status = {ready} AND progress IS NOT NULL",
            seq)) {
      result.begun.push_back(seq);
      continue;
    }
    if (!queue.integer("SELECT 1 FROM events WHERE seq = ?1 AND origin = ?2 AND status <= {ready} "
                       "AND NOT replayed AND NOT EXISTS (SELECT 1 FROM deliveries WHERE seq = ?1 "
                       "AND (status = {failed} OR replayed OR progress IS NOT NULL))",
                       seq, origin)) {
      continue;
    }
    if (const EventPtr event = dedup_key ? read_record(queue, seq).event : nullptr) {
      Facts facts(*event);
      const auto key = dedup_key->of(facts);
      const auto seen = key ? StoredDedupMemory(queue).recall(*key) : std::nullopt;
      if (key && seen && seen->first == seq) queue.digests().erase(Digest::of_dedup_key(*key));
    }
    remove_event(queue, seq);
    ++result.removed;
  }
  return result;
}

void add_history(Queue& queue, Seq seq, Instant at, std::string_view text) {
  queue.run("INSERT INTO history SELECT seq, ?, ? FROM events WHERE seq = ?", at, text, seq);
}

std::optional<DedupMemory::Sighting> StoredDedupMemory::recall(const std::string& key) {
  const auto found = queue_.digests().find(Digest::of_dedup_key(key));
  if (!found) return std::nullopt;
  return Sighting{found->seq, found->at};
}

void StoredDedupMemory::remember(const std::string& key, Sighting sighting) {
  queue_.digests().put(Digest::of_dedup_key(key), {sighting.first, sighting.at});
}

bool StoredDedupMemory::forget_expired(Instant now, Millis window) {
  const auto last = parse_unsigned(queue_.state("dedup", "swept_at").value_or(""));
  if (last && std::chrono::abs(now - Instant(Millis(*last))) < window / 4) return true;
  if (!queue_.digests().erase_dedup_keys_before(now - window)) return false;
  if (window > Millis(0))
    queue_.set_state("dedup", "swept_at", std::to_string(now.time_since_epoch().count()));
  return true;
}

}  // namespace kite::queue
