#include "queue/outcomes.hpp"

#include <span>

#include "queue/events.hpp"
#include "queue/hold.hpp"

namespace kite::queue {
namespace {

/// An event's status, from that of its deliveries so far and that of one more.
Status with_delivery(Status so_far, Status own) {
  const bool prevails = own == Status::ready || so_far == Status::filtered ||
                        (own == Status::failed && so_far != Status::ready);
  return prevails ? own : so_far;
}

void set_status(Queue& queue, Seq first, Seq last, Status status) {
  queue.run(
      "UPDATE OR FAIL events SET status = tally('', status, ?1), settled_at = ?2 WHERE seq BETWEEN "
      "?3 AND ?4 AND "
      "status != ?1",
      status, queue.steady_now(), first, last);
  if (is_settled(status)) queue.fresh().drop_through(last);
}

/// Whether one statement can record both.
bool continues(const DeliveryUpdate& earlier, const DeliveryUpdate& later) {
  return later.seq == earlier.seq + 1 && later.status == earlier.status &&
         later.attempts == earlier.attempts && later.reason == earlier.reason &&
         later.is_parked == earlier.is_parked;
}

struct Foreseen {
  /// For each event of the run whose delivery still waits: its status after the update.
  std::vector<Outcome> outcomes;
  bool any_is_held = false;
};

/// It reads every sink's row.
Foreseen foresee_run(Queue& queue, std::string_view sink, std::span<const DeliveryUpdate> run) {
  std::vector<Status> statuses(run.size(), Status::filtered);
  Foreseen foreseen;
  const Seq first = run.front().seq;
  for (Rows rows = queue.query("SELECT seq, status, iif(sink = ?, hold, NULL) FROM deliveries "
                               "WHERE seq BETWEEN ? AND ? ORDER BY seq",
                               sink, first, run.back().seq);
       rows.next();) {
    const Seq seq = rows.integer(0);
    auto own = rows.as<Status>(1);
    if (own == Status::ready && !rows.is_null(2)) {
      own = run.front().status;
      foreseen.outcomes.push_back({seq});
      foreseen.any_is_held = foreseen.any_is_held || rows.as<Hold>(2) != Hold::none;
    }
    Status& status = statuses[static_cast<std::size_t>(seq - first)];
    status = with_delivery(status, own);
  }
  for (Outcome& one : foreseen.outcomes)
    one.status = statuses[static_cast<std::size_t>(one.seq - first)];
  return foreseen;
}

/// It stops at the first other sink that still waits. Each sink starts from its own row, so
/// between them they read each row only a few times.
Foreseen foresee_one(Queue& queue, std::string_view sink, const DeliveryUpdate& update) {
  Rows later = queue.query(
      "SELECT status, iif(sink = ?2, hold, NULL) FROM deliveries WHERE seq = ?1 AND sink >= ?2 "
      "ORDER BY sink",
      update.seq, sink);
  if (!later.next() || later.is_null(1) || later.as<Status>(0) != Status::ready) return {};
  const bool is_held = later.as<Hold>(1) != Hold::none;
  Status status = update.status;
  const auto add = [&status](Rows rows) {
    while (status != Status::ready && rows.next())
      status = with_delivery(status, rows.as<Status>(0));
  };
  add(std::move(later));
  if (status != Status::ready)
    add(queue.query("SELECT status FROM deliveries WHERE seq = ? AND sink < ? ORDER BY sink DESC",
                    update.seq, sink));
  return {{{update.seq, status}}, is_held};
}

void update_deliveries(Queue& queue, std::string_view sink, std::span<const DeliveryUpdate> run,
                       bool any_is_held) {
  const DeliveryUpdate& last = run.back();
  // Apart, because naming this column runs a trigger.
  if (last.is_parked || (last.leaves_lane() && any_is_held)) {
    for (const DeliveryUpdate& one : run)
      queue.run("UPDATE deliveries SET hold = ? WHERE seq = ? AND sink = ? AND status = {ready}",
                last.is_parked ? Hold::person : Hold::none, one.seq, sink);
  }
  // The plus sign keeps SQLite from walking the index that this changes, which takes two passes.
  static const std::string kHead =
      "UPDATE OR FAIL deliveries SET status = tally(sink, status, ?1), attempts = ?2, reason = ?3, "
      "cause = ?4, about = ?5, updated_at = ?6 WHERE +status = {ready} AND ";
  static const std::string kOne = kHead + "seq = ?8 AND sink = ?9";
  static const std::string kRange = kHead + "seq BETWEEN ?7 AND ?8 AND +sink = ?9";
  queue.run((run.size() == 1 ? kOne : kRange).c_str(), last.status, last.attempts, last.reason,
            last.at, run.front().seq, last.seq, sink);
}

std::optional<ResultKind> result_kind_of(const DeliveryUpdate& update) {
  if (update.is_parked) return ResultKind::waiting;
  if (update.status == Status::delivered) return ResultKind::succeeded;
  return update.status == Status::failed ? std::optional(ResultKind::failed) : std::nullopt;
}

void apply_run(Queue& queue, std::string_view sink, std::span<const DeliveryUpdate> run,
               std::vector<Outcome>& settled, Emitter* emitter) {
  const auto [outcomes, any_is_held] =
      run.size() == 1 ? foresee_one(queue, sink, run.front()) : foresee_run(queue, sink, run);
  update_deliveries(queue, sink, run, any_is_held);
  for (std::size_t first = 0, at = 0; at < outcomes.size(); ++at) {
    const auto [seq, status] = outcomes[at];
    const DeliveryUpdate& update = run[static_cast<std::size_t>(seq - run.front().seq)];
    if (update.attempt_failed) {
      add_history(queue, seq, update.at,
                  fmt::format("sink {}: attempt {} failed: {}", sink, update.attempts,
                              update.reason.words()));
    }
    if (is_settled(status)) settled.push_back(outcomes[at]);
    if (const auto kind = result_kind_of(update); kind && emitter != nullptr)
      emitter->emit(*kind, seq, update.attempts, update.reason, update.run.get());
    const bool more_are_alike = at + 1 < outcomes.size() && outcomes[at + 1].seq == seq + 1 &&
                                outcomes[at + 1].status == status;
    if (more_are_alike) continue;
    if (is_settled(status)) set_status(queue, outcomes[first].seq, seq, status);
    first = at + 1;
  }
}

}  // namespace

std::vector<Outcome> apply_updates(Queue& queue, std::string_view sink,
                                   const std::vector<DeliveryUpdate>& updates, Emitter* emitter) {
  std::vector<Outcome> settled;
  // A statement for a run of events steps over the rows of all the other sinks.
  const bool has_few_sinks = !queue.integer("SELECT 1 FROM sinks LIMIT 1 OFFSET 12");
  for (std::size_t first = 0, at = 0; at < updates.size(); ++at) {
    if (has_few_sinks && at + 1 < updates.size() && continues(updates[at], updates[at + 1]))
      continue;
    apply_run(queue, sink, std::span(updates).subspan(first, at + 1 - first), settled, emitter);
    first = at + 1;
  }
  return settled;
}

bool end_deliveries(Queue& queue, Seq seq, std::optional<std::string_view> sink, Status from,
                    Status to, const Reason& reason, Instant now) {
  static const std::string kAll =
      "UPDATE deliveries SET status = tally(sink, status, ?), reason = ?, cause = ?, about = ?, "
      "updated_at = ?, hold = {none} WHERE seq = ? AND status = ? AND ";
  static const std::string kOfSink = kAll + "sink = ?";
  static const std::string kOfAny = kAll + "? IS NULL";
  return queue.run((sink ? kOfSink : kOfAny).c_str(), to, reason, now, seq, from, sink) > 0;
}

Status derive_status(Queue& queue, Seq seq) {
  Status status = Status::filtered;
  for (Rows rows = queue.query("SELECT status FROM deliveries WHERE seq = ?", seq); rows.next();) {
    status = with_delivery(status, rows.as<Status>(0));
  }
  set_status(queue, seq, seq, status);
  return status;
}

}  // namespace kite::queue
