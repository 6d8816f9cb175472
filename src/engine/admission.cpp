#include "engine/admission.hpp"

#include "queue/appender.hpp"
#include "queue/deliveries.hpp"
#include "queue/events.hpp"
#include "queue/payloads.hpp"
#include "queue/repeats.hpp"

namespace kite {
namespace {

/// About what an event's rows and index entries take.
constexpr std::int64_t kRowOverheadBytes = 512;
constexpr int kRemovalsPerLook = 32;

class Admission {
 public:
  Admission(queue::Queue& queue, const AdmissionRules& rules, Instant now)
      : queue_(queue),
        rules_(rules),
        now_(now),
        memory_(queue),
        appender_(queue),
        room_(queue::disk_room(queue)) {}

  Admitted run(Batch& batch) && {
    for (auto at = batch.begin(); at != batch.end(); ++at) {
      Incoming& incoming = *at;
      const bool begins_group = incoming.arrival.companions > 0 &&
                                (at == batch.begin() || std::prev(at)->arrival.companions == 0);
      if (begins_group && !make_room_for_group(at)) break;
      incoming.prepare(rules_.pipeline);
      auto receipt = admit_one(incoming);
      if (!receipt) break;
      if (incoming.arrival.replay > 0 && receipt->kind == Receipt::Kind::stored) {
        appender_.flush();
        queue::note_replay(queue_, receipt->seq, incoming.arrival.replay);
      }
      result_.receipts.push_back(std::move(*receipt));
    }
    appender_.flush();
    return std::move(result_);
  }

 private:
  std::optional<Receipt> admit_one(Incoming& incoming) {
    if (!incoming.passage) return store_invalid(incoming.arrival);
    if (incoming.halt == Pipeline::Halt::unsubscribed) return Receipt{Receipt::Kind::unsubscribed};
    if (auto receipt = recognise(incoming)) return receipt;
    if (!make_room(incoming.size)) return std::nullopt;

    Record& record = incoming.passage->record;
    record.seq = appender_.next_seq();
    record.received_at = now_;
    record.arrived_at = steady_now_;
    const queue::Appender::Entry& entry = incoming.entry;
    const auto& key = incoming.passage->dedup_key;
    Reason duplicate = key ? rules_.pipeline->dedup->judge(*key, record, memory_) : Reason();
    if (!duplicate.empty()) {
      // The prepared one stays as it is, because this transaction may be tried again.
      const Decision cut_short{{.seq = record.seq,
                                .event = record.event,
                                .received_at = now_,
                                .origin = record.origin,
                                .arrived_at = steady_now_},
                               std::move(duplicate)};
      return Receipt{Receipt::Kind::stored, record.seq, appender_.add_concluded(cut_short, entry)};
    }
    if (incoming.halt == Pipeline::Halt::needs_hooks) {
      appender_.add_pending(record, entry);
      return Receipt{Receipt::Kind::stored, record.seq, Status::pending};
    }
    return Receipt{Receipt::Kind::stored, record.seq,
                   appender_.add_concluded(*incoming.passage, entry)};
  }

  std::optional<Seq> find_same(const Incoming& incoming) {
    const Event& event = *incoming.event;
    auto seq = queue::find_same(queue_, incoming.entry.identity);
    if (seq || incoming.entry.id_scope.empty()) return seq;
    seq = queue::find_same(queue_, queue::Digest::of_identity(event.source(), event.id()));
    if (!seq) return std::nullopt;
    appender_.flush();
    return queue::came_from(queue_, *seq, incoming.arrival.origin) ? seq : std::nullopt;
  }

  std::optional<Receipt> recognise(const Incoming& incoming) {
    const std::int64_t replay = incoming.arrival.replay;
    const auto seq = find_same(incoming);
    // A replayed event that has given way here is stored afresh.
    if (!seq || (*seq == 0 && replay > 0)) return std::nullopt;
    appender_.flush();
    // A damaged part of the index may have held the erasure of a removed event.
    if (*seq != 0 && !queue::stored_status(queue_, *seq)) return std::nullopt;
    bool revived = queue::revive(queue_, *seq, *incoming.event, now_);
    if (replay > 0 && queue::note_replay(queue_, *seq, replay))
      revived = queue::deliver_again(queue_, *seq, now_) || revived;
    return Receipt{revived ? Receipt::Kind::revived : Receipt::Kind::redelivered, *seq,
                   queue::status_of(queue_, *seq)};
  }

  std::optional<Receipt> store_invalid(const Arrival& arrival) {
    if (!make_room(arrival.bytes.size())) return std::nullopt;
    const std::string reason = fmt::format(
        "invalid event{}{}: {}", arrival.place.empty() ? "" : " at ", arrival.place, arrival.fault);
    return Receipt{Receipt::Kind::invalid,
                   appender_.add_invalid(arrival.bytes, reason, arrival.origin, now_),
                   Status::failed, reason};
  }

  /// A group that is larger than the whole queue has to go in parts.
  bool make_room_for_group(Batch::iterator at) {
    std::size_t bytes = 0;
    std::int64_t count = 0;
    for (std::size_t left = at->arrival.companions + 1; left > 0; --left, ++at) {
      at->prepare(rules_.pipeline);
      if (find_same(*at)) continue;
      bytes += at->size;
      ++count;
    }
    if (count == 0 || count > rules_.max_size.value_or(count)) return true;
    if (!make_room(bytes, count)) return false;
    // Each of them takes its own share in a moment.
    room_ += static_cast<std::int64_t>(bytes) + count * kRowOverheadBytes;
    return true;
  }

  bool make_room(std::size_t bytes, std::int64_t count = 1) {
    if (!make_room_on_disk(static_cast<std::int64_t>(bytes) + count * kRowOverheadBytes)) {
      return block("the disk is nearly full");
    }
    while (rules_.max_size && queue_.size() + count > *rules_.max_size) {
      if (!remove_finished() && !remove_dead_letter()) {
        return block(fmt::format("the queue is at its max_size of {}", *rules_.max_size));
      }
    }
    return true;
  }

  bool make_room_on_disk(std::int64_t bytes) {
    if (room_ < bytes) room_ = queue::disk_room(queue_);
    // Finished events give way, unless even all of the queue would not be enough.
    while (room_ < bytes && bytes - room_ < queue::bytes_in_use(queue_)) {
      int removed = 0;
      while (removed < kRemovalsPerLook && remove_finished()) ++removed;
      if (removed == 0 && !queue_.digests().drop_journal()) break;
      result_.removed_for_disk += static_cast<std::size_t>(removed);
      room_ = queue::disk_room(queue_);
    }
    if (room_ < bytes) return false;
    room_ -= bytes;
    return true;
  }

  bool remove_finished() {
    if (queue::remove_oldest_finished(queue_)) return true;
    appender_.flush();
    return queue::remove_oldest_finished(queue_);
  }

  /// While others are waiting, one of them may be delivered in a moment and give way instead.
  bool remove_dead_letter() {
    if (!rules_.is_overdue && queue::slowest_consumer(queue_)) return false;
    const auto seq = queue::remove_oldest_dead_letter(queue_);
    if (seq) result_.removed_dead_letters.push_back(*seq);
    return seq.has_value();
  }

  bool block(const std::string& why) {
    appender_.flush();
    const auto culprit = queue::slowest_consumer(queue_);
    result_.blocked_by =
        culprit ? fmt::format("{}, with events waiting for {}", why, *culprit) : why;
    return false;
  }

  queue::Queue& queue_;
  const AdmissionRules& rules_;
  Instant now_;
  Instant steady_now_ = queue_.steady_now();
  queue::StoredDedupMemory memory_;
  queue::Appender appender_;
  std::int64_t room_;
  Admitted result_;
};

}  // namespace

Admitted admit(queue::Queue& queue, const AdmissionRules& rules, Batch& batch, Instant now) {
  return Admission(queue, rules, now).run(batch);
}

}  // namespace kite
