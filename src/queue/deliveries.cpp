#include "queue/deliveries.hpp"

#include <algorithm>
#include <limits>

#include "queue/events.hpp"
#include "queue/hold.hpp"
#include "queue/lines.hpp"
#include "queue/outcomes.hpp"
#include "queue/payloads.hpp"

namespace kite::queue {
namespace {

class PageFiller {
 public:
  PageFiller(Queue& queue, std::string_view sink, const PageRequest& request)
      : queue_(queue), sink_(sink), request_(request) {}

  /// Adds what waits strictly between two seqs. Returns false if some of it did not fit.
  bool add_between(Seq after, Seq before) {
    Rows rows = queue_.query(
        "SELECT seq, attempts, replayed FROM deliveries INDEXED BY deliveries_waiting "
        "WHERE sink = ? AND status = {ready} AND hold = ? AND seq > ? AND seq < ? ORDER BY seq",
        sink_, request_.is_gated ? Hold::cleared : Hold::none, after, before);
    for (; rows.next(); bytes_ += page.items.back().record.bytes()) {
      page.more = page.items.size() >= request_.max_count || bytes_ >= request_.max_bytes;
      if (page.more) return false;
      Record record = cached_record(queue_, rows.integer(0));
      const Millis age = std::max(now_ - record.arrived_at, Millis(0));
      const std::optional<std::string> key =
          request_.is_gated ? uncounted_rate_key(queue_, sink_, record.seq) : std::nullopt;
      page.items.push_back(
          {std::move(record), rows.as<unsigned>(1), rows.integer(2) != 0, age, key});
    }
    return true;
  }

  Page page;

 private:
  Queue& queue_;
  std::string_view sink_;
  const PageRequest& request_;
  Instant now_ = queue_.steady_now();
  std::size_t bytes_ = 0;
};

}  // namespace

std::optional<Seq> first_waiting_for_hooks(Queue& queue) {
  return queue.integer(
      "SELECT min(seq) FROM ("
      "SELECT min(seq) AS seq FROM events WHERE status = {pending} AND {indexed} AND settled_at = "
      "0 UNION ALL "
      "SELECT min(seq) FROM events WHERE status = {enriching} AND {indexed} AND settled_at = 0)");
}

std::optional<Seq> first_waiting_for(Queue& queue, std::string_view sink) {
  std::optional<Seq> first;
  for (std::size_t hold = 0; hold <= static_cast<std::size_t>(Hold::approval); ++hold) {
    const auto seq = queue.integer(
        "SELECT min(seq) FROM deliveries WHERE sink = ? AND status = {ready} AND hold = ?", sink,
        hold);
    if (seq) first = std::min(first.value_or(*seq), *seq);
  }
  return first;
}

bool add_delivery(Queue& queue, Seq seq, const Target& target, Instant now) {
  const bool is_new = queue.run(
                          "INSERT OR IGNORE INTO deliveries(seq, sink, status, reason, cause, "
                          "about, updated_at) VALUES(?, ?, ?, ?, ?, ?, ?)",
                          seq, target.sink, target.first_status(), target.filtered_by, now) > 0;
  if (is_new) queue.counts().add(target.sink, target.first_status());
  return is_new;
}

Page read_waiting(Queue& queue, std::string_view sink, const PageRequest& request) {
  PageFiller filler(queue, sink, request);
  if (!request.only.empty()) {
    for (const Seq seq : request.only) {
      if (!filler.add_between(seq - 1, seq + 1)) break;
    }
    return std::move(filler.page);
  }
  const auto horizon = request.is_gated ? std::nullopt : first_waiting_for_hooks(queue);
  filler.add_between(request.after, horizon.value_or(std::numeric_limits<Seq>::max()));

  return std::move(filler.page);
}

std::vector<Record> read_delivered(Queue& queue, std::string_view sink, Seq before,
                                   std::size_t max_count, std::size_t max_bytes) {
  Rows rows = queue.query(
      "SELECT seq FROM deliveries WHERE seq < ? AND sink = ? AND status = {delivered} ORDER BY seq "
      "DESC",
      before, sink);
  std::vector<Record> records;
  for (std::size_t bytes = 0; records.size() < max_count && bytes < max_bytes && rows.next();) {
    Record record = read_record(queue, rows.integer(0));
    bytes += record.bytes();
    if (record.event) records.push_back(std::move(record));
  }
  return records;
}

std::string read_progress(Queue& queue, std::string_view sink, Seq seq) {
  Rows rows = queue.query("SELECT progress FROM deliveries WHERE seq = ? AND sink = ?", seq, sink);
  return rows.next() ? rows.text(0) : "";
}

void save_progress(Queue& queue, std::string_view sink, Seq seq, std::string_view progress) {
  queue.run("UPDATE deliveries SET progress = ? WHERE seq = ? AND sink = ?", or_null(progress), seq,
            sink);
}

void set_trouble(Queue& queue, std::string_view sink, std::string_view trouble) {
  queue.run("UPDATE sinks SET trouble = ?1 WHERE name = ?2 AND trouble IS NOT ?1", or_null(trouble),
            sink);
}

std::optional<Status> stored_status(Queue& queue, Seq seq) {
  const auto status = queue.integer("SELECT status FROM events WHERE seq = ?", seq);
  return status ? std::optional(static_cast<Status>(*status)) : std::nullopt;
}

Status status_of(Queue& queue, Seq seq) {
  return stored_status(queue, seq).value_or(Status::filtered);
}

std::vector<Outcome> statuses_of(Queue& queue, const std::vector<Seq>& seqs) {
  std::vector<Outcome> found;
  for (const Seq seq : seqs) {
    if (const auto status = stored_status(queue, seq)) found.push_back({seq, *status});
  }
  return found;
}

bool revive(Queue& queue, Seq seq, const Event& event, Instant now) {
  const bool sinks_take_it =
      queue.run(
          "UPDATE deliveries SET status = tally(sink, status, {ready}), attempts = 0, replayed = "
          "1, hold = {none}, "
          "updated_at = "
          "? "
          "WHERE seq = ? AND status = {failed} AND sink IN (SELECT name FROM sinks)",
          now, seq) > 0;
  if (sinks_take_it) {
    derive_status(queue, seq);
  } else if (status_of(queue, seq) == Status::failed) {
    // It was damaged before it was routed, or its sink is gone: route it afresh.
    route_afresh(queue, seq);
  } else {
    return false;
  }
  if (!read_record(queue, seq).event) replace_payload(queue, seq, event.bytes());
  add_history(queue, seq, now, "revived, because it arrived again");
  return true;
}

std::optional<std::string> slowest_consumer(Queue& queue) {
  std::optional<Seq> oldest = first_waiting_for_hooks(queue);
  std::optional<std::string> culprit;
  if (oldest) culprit = "the enrichment hooks";
  for (Rows rows = queue.query("SELECT name, trouble FROM sinks ORDER BY trouble IS NULL");
       rows.next();) {
    const auto first = first_waiting_for(queue, rows.view(0));
    if (!first || (oldest && *oldest <= *first)) continue;
    oldest = first;
    culprit = fmt::format("sink \"{}\"{}", rows.view(0),
                          rows.is_null(1) ? "" : fmt::format(" ({})", rows.view(1)));
  }
  return culprit;
}

}  // namespace kite::queue
