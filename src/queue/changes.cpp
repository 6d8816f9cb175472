#include "queue/changes.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "json/build.hpp"
#include "queue/deliveries.hpp"
#include "queue/events.hpp"
#include "queue/hold.hpp"
#include "queue/outcomes.hpp"
#include "queue/payloads.hpp"
#include "queue/pins.hpp"
#include "queue/resend.hpp"
#include "queue/retention.hpp"

namespace kite::queue {
namespace {

json::Array seqs_json(const std::vector<Seq>& seqs) {
  json::Array array;
  for (const Seq seq : seqs) array.add(seq);
  return array;
}

Seq seq_in(json::View value) { return static_cast<Seq>(value.unsigned_integer().value_or(0)); }

std::vector<Seq> seqs_in(json::View array) {
  std::vector<Seq> seqs;
  for (const json::Child& item : array.items()) seqs.push_back(seq_in(item.value));
  return seqs;
}

/// Applies a change to one event. Each method returns why it could not, or nothing.
class Editor {
 public:
  Editor(Queue& queue, const Change& change, Seq seq, Instant now)
      : queue_(queue), change_(change), seq_(seq), now_(now) {}

  std::string apply() {
    if (!queue_.integer("SELECT 1 FROM events WHERE seq = ?", seq_)) return "it is gone";
    switch (change_.kind) {
      case Change::Kind::replay: return replay();
      case Change::Kind::flush: return flush();
      case Change::Kind::resume: return resume();
      case Change::Kind::stop: return stop(Cause::stopped);
      case Change::Kind::cancel: return stop(Cause::cancelled);
      case Change::Kind::approve: return decide(true);
      case Change::Kind::deny: return decide(false);
      default: return resolve();
    }
  }

 private:
  /// To resume a delivery is to approve it, also after it has ended.
  std::string resume() {
    if (!change_.sink ||
        !queue_.integer("SELECT 1 FROM deliveries JOIN sinks ON name = sink WHERE seq = ? AND sink "
                        "= ? AND (hold = {person} OR status > {delivered})",
                        seq_, change_.sink))
      return "it is under way, or its sink is gone";
    hand_back_with_progress(*change_.sink);
    note_decision(*change_.sink, true);
    add_history(queue_, seq_, now_, "resumed");
    derive_status(queue_, seq_);
    return {};
  }

  void hand_back_with_progress(const std::string& sink) {
    queue_.run(
        "UPDATE deliveries SET status = tally(sink, status, {ready}), attempts = 0, replayed = 1, "
        "hold = {none}, "
        "{no_reason}, updated_at = ?, "
        "progress = progress || coalesce(?, '') WHERE seq = ? AND sink = ?",
        now_, change_.progress, seq_, sink);
  }

  std::string decide(bool approves) {
    std::vector<std::pair<std::string, Hold>> awaiting;
    for (Rows rows = queue_.query(
             "SELECT sink, hold FROM deliveries d WHERE seq = ?1 AND sink = coalesce(?2, sink) AND "
             "status = {ready} AND hold IN ({person}, {approval}) "
             "AND NOT EXISTS (SELECT 1 FROM lines WHERE seq = ?1 AND sink = d.sink AND gate = "
             "{approval} AND due <= ?3)",
             seq_, change_.sink, queue_.steady_now());
         rows.next();) {
      awaiting.emplace_back(rows.text(0), rows.as<Hold>(1));
    }
    if (awaiting.empty()) return "it does not wait for approval, or its time for that is over";
    for (const auto& [sink, hold] : awaiting) {
      if (!approves) {
        queue::end_deliveries(queue_, seq_, sink, Status::ready, Status::filtered, Cause::denied,
                              now_);
      } else if (hold == Hold::person) {
        hand_back_with_progress(sink);
      } else {
        queue_.run(
            "UPDATE deliveries SET hold = {none}, {no_reason}, updated_at = ? WHERE seq = ? AND "
            "sink = ?",
            now_, seq_, sink);
      }
      note_decision(sink, approves);
      add_history(queue_, seq_, now_,
                  fmt::format("sink {}: {}{}", sink, approves ? "approved" : "denied",
                              change_.note ? ": " + *change_.note : ""));
    }
    derive_status(queue_, seq_);
    return {};
  }

  void note_decision(const std::string& sink, bool approves) {
    queue_.run(
        "INSERT INTO approvals VALUES(?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE SET "
        "is_approved = ?4, decided_at = ?5, note = ?6",
        seq_, sink, queue_.steady_now(), approves, now_, change_.note);
  }

  std::string stop(Cause cause) {
    if (status_of(queue_, seq_) < Status::ready) return "it is still waiting for its hooks";
    if (!end_deliveries(Status::ready, Status::filtered, cause)) return "it has ended already";
    derive_status(queue_, seq_);
    return {};
  }

  std::string replay() {
    if (queue_.integer("SELECT is_valid FROM events WHERE seq = ?", seq_) != 1) {
      return "it is not a valid event";
    }
    if (!read_record(queue_, seq_).event) return Reason(Cause::damaged).words();
    if (status_of(queue_, seq_) < Status::ready) return "it is still waiting for its hooks";
    std::string why_not = change_.to ? hand_to(*change_.to) : hand_back();
    if (why_not.empty()) {
      add_history(queue_, seq_, now_, change_.to ? "replayed to sink " + *change_.to : "replayed");
    }
    return why_not;
  }

  std::string flush() {
    const bool is_waiting =
        change_.sink ? !sinks_with(Status::ready).empty() : !is_settled(status_of(queue_, seq_));
    if (is_waiting && !change_.force) return "it is still waiting";
    if (change_.sink) {
      end_deliveries(Status::ready, Status::filtered, Cause::flushed);
      end_deliveries(Status::failed, Status::filtered, Cause::flushed);
      // Another sink may still need it.
      const Status status = derive_status(queue_, seq_);
      if (status == Status::ready || status == Status::failed) return {};
    }
    remove_event(queue_, seq_);
    return {};
  }

  std::string resolve() {
    const std::string note = "replayed to " + change_.to.value_or("");
    add_history(queue_, seq_, now_, note);
    if (end_deliveries(Status::failed, Status::delivered, note)) derive_status(queue_, seq_);
    return {};
  }

  std::vector<std::string> sinks_with(Status status) {
    std::vector<std::string> sinks;
    for (Rows rows = queue_.query("SELECT sink FROM deliveries WHERE seq = ? AND status = ? AND "
                                  "sink = coalesce(?, sink)",
                                  seq_, status, change_.sink);
         rows.next();) {
      sinks.push_back(rows.text(0));
    }
    return sinks;
  }

  bool end_deliveries(Status from, Status to, const Reason& reason) {
    return queue::end_deliveries(queue_, seq_, change_.sink, from, to, reason, now_);
  }

  /// What a sink noted of a failed delivery still holds; a finished one starts afresh.
  void make_ready(const std::string& sink) {
    if (add_delivery(queue_, seq_, {sink}, now_)) {
      queue_.run("UPDATE deliveries SET replayed = 1 WHERE seq = ? AND sink = ?", seq_, sink);
      return;
    }
    queue_.run(
        "UPDATE deliveries SET status = tally(sink, status, {ready}), attempts = 0, replayed = 1, "
        "hold = {none}, {no_reason}, updated_at = ?, progress = CASE status WHEN {failed} THEN "
        "progress END WHERE seq = ? AND sink = ? AND (status != {ready} OR hold = {person})",
        now_, seq_, sink);
  }

  std::string hand_to(const std::string& sink) {
    end_deliveries(Status::failed, Status::filtered, "replayed to sink " + sink);
    make_ready(sink);
    queue_.run("UPDATE events SET {no_reason} WHERE seq = ?", seq_);
    derive_status(queue_, seq_);
    return {};
  }

  std::string hand_back() {
    std::vector<std::string> sinks = sinks_with(Status::failed);
    if (sinks.empty() && !sinks_with(Status::ready).empty()) return "it is already waiting";
    if (sinks.empty()) sinks = sinks_with(Status::delivered);
    if (sinks.empty()) sinks = sinks_with(Status::filtered);
    if (sinks.empty()) {
      // A rule or dedup stopped it before it had any sinks.
      route_afresh(queue_, seq_);
      return {};
    }
    const std::string all = join(sinks, ", ");
    std::erase_if(sinks, [&](const std::string& sink) {
      return !queue_.integer("SELECT 1 FROM sinks WHERE name = ?", sink);
    });
    if (sinks.empty()) return fmt::format("its sink {} is gone; name another with --to", all);
    for (const std::string& sink : sinks) make_ready(sink);
    derive_status(queue_, seq_);
    return {};
  }

  Queue& queue_;
  const Change& change_;
  Seq seq_;
  Instant now_;
};

}  // namespace

std::string Change::to_json() const {
  json::Object request = json::Object()
                             .add("command", kChangeNames.at(static_cast<std::size_t>(kind)))
                             .add("seqs", seqs_json(seqs))
                             .add("sink", sink)
                             .add("to", to)
                             .add("force", force)
                             .add("progress", progress);
  if (note) request.add("note", note);
  return request.text();
}

std::string Changed::to_json() const {
  json::Array reasons;
  for (const auto& [seq, why] : skipped)
    reasons.add(json::Object().add("seq", seq).add("reason", why));
  return json::Object().add("done", seqs_json(done)).add("skipped", reasons).text();
}

Changed Changed::from_json(json::View answer) {
  Changed changed{seqs_in(answer["done"])};
  for (const json::Child& item : answer["skipped"].items()) {
    changed.skipped.push_back({seq_in(item.value["seq"]), item.value["reason"].text()});
  }
  return changed;
}

Changed apply(Queue& queue, const Change& change, Instant now) {
  Changed changed;
  if (change.kind == Change::Kind::pause || change.kind == Change::Kind::unpause) {
    queue.run("UPDATE sinks SET is_paused = ? WHERE name = ?", change.kind == Change::Kind::pause,
              change.sink);
    return changed;
  }
  if (change.kind >= Change::Kind::pin) {
    const Seq seq = change.seqs.empty() ? 0 : change.seqs.front();
    const std::string name = change.to.value_or("");
    std::string why_not = change.kind == Change::Kind::pin
                              ? pin(queue, seq, name, change.force, now)
                              : unpin(queue, name);
    if (!why_not.empty()) changed.skipped.push_back({seq, std::move(why_not)});
    return changed;
  }
  for (const Seq seq : change.seqs) {
    if (change.kind == Change::Kind::resend) {
      try {
        changed.done.push_back(resend(queue, seq, change.progress, now));
      } catch (const InvalidEvent& invalid) {
        changed.skipped.push_back({seq, invalid.what()});
      }
      continue;
    }
    const bool was_waiting = !is_settled(status_of(queue, seq));
    std::string why_not = Editor(queue, change, seq, now).apply();
    if (!why_not.empty()) {
      changed.skipped.push_back({seq, std::move(why_not)});
      continue;
    }
    changed.done.push_back(seq);
    if (was_waiting && is_settled(status_of(queue, seq))) changed.no_longer_waiting.push_back(seq);
  }
  return changed;
}

std::vector<std::string> sink_names(Queue& queue, bool with_removed) {
  std::vector<std::string> names;
  for (Rows rows = queue.query(
           "SELECT name FROM sinks UNION SELECT sink FROM deliveries WHERE ? AND status = {failed}",
           with_removed);
       rows.next();) {
    names.push_back(rows.text(0));
  }
  return names;
}

}  // namespace kite::queue
