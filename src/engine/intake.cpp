#include "engine/intake.hpp"

#include "base/limits.hpp"
#include "base/log.hpp"

namespace kite {
namespace {

/// With more, the lanes fall behind and read from disk what has just been in memory.
constexpr std::size_t kMaxBatchEvents = 512;
constexpr std::size_t kMaxBatchBytes = 1536 * kKiB;

/// A queue that is full for a moment is at work. After this long it is worth a warning.
constexpr Millis kOverdueAfter{1000};

}  // namespace

Intake::Intake(Loop& loop, queue::Storage& storage, Listener listener)
    : loop_(loop),
      storage_(storage),
      listener_(std::move(listener)),
      arrival_timer_(loop.timer([this] { pass_on_arrivals(); })),
      overdue_timer_(loop.timer([this] {
        rules_.is_overdue = true;
        store();
      })),
      preparer_(loop) {}

void Intake::set_rules(AdmissionRules rules) {
  rules_ = std::move(rules);
  retry();
}

bool Intake::is_full() const {
  return buffered_events_ >= kMaxBatchEvents || buffered_bytes_ >= kMaxBatchBytes;
}

void Intake::submit(Arrival arrival) {
  const bool was_full = is_full();
  ++buffered_events_;
  buffered_bytes_ += arrived_.emplace_back(std::move(arrival)).size;
  // After the rest of this read has been handed in.
  if (!arrival_timer_->active()) arrival_timer_->start(Millis(0));
  if (is_full() != was_full) listener_.on_change();
}

void Intake::pass_on_arrivals() {
  Batch chunk = std::exchange(arrived_, {});
  // A thread with nothing else to do prepares them itself, which is one hand-over less.
  if (!storing_ && chunks_preparing_ == 0) {
    line_up(chunk);
    return;
  }
  ++chunks_preparing_;
  preparer_.run(
      [own = std::make_shared<Batch>(std::move(chunk)), pipeline = rules_.pipeline] {
        for (Incoming& incoming : *own) incoming.prepare(pipeline);
        return own;
      },
      [this](const std::shared_ptr<Batch>& prepared) {
        --chunks_preparing_;
        line_up(*prepared);
      });
}

void Intake::line_up(Batch& chunk) {
  waiting_.splice(waiting_.end(), chunk);
  if (!blocked_) store();
}

void Intake::retry() {
  if (blocked_) store();
}

void Intake::store() {
  if (storing_ || waiting_.empty()) return;
  storing_ = true;
  const auto batch = std::make_shared<Batch>();
  for (std::size_t bytes = 0;
       !waiting_.empty() && ((batch->size() < kMaxBatchEvents && bytes < kMaxBatchBytes) ||
                             batch->back().arrival.companions > 0);) {
    bytes += waiting_.front().size;
    buffered_bytes_ -= waiting_.front().size;
    batch->splice(batch->end(), waiting_, waiting_.begin());
  }
  buffered_events_ -= batch->size();
  storage_.write([batch, rules = rules_, now = loop_.now()](
                     queue::Queue& queue) { return admit(queue, rules, *batch, now); },
                 [this, batch](const Admitted& admitted) { stored(std::move(*batch), admitted); });
  // A blocked batch mostly comes back, so it has not made room in the buffer yet.
  if (!blocked_) listener_.on_change();
}

void Intake::stored(Batch batch, const Admitted& admitted) {
  storing_ = false;
  const std::size_t count = admitted.receipts.size();
  while (batch.size() > count) {
    ++buffered_events_;
    buffered_bytes_ += batch.back().size;
    waiting_.splice(waiting_.begin(), batch, std::prev(batch.end()));
  }
  blocked_ = !admitted.blocked_by.empty();
  if (blocked_ && rules_.is_overdue && count == 0) {
    if (announced_block_.empty()) log::warn("intake paused: {}", admitted.blocked_by);
    announced_block_ = admitted.blocked_by;
  } else if (!blocked_ && !std::exchange(announced_block_, {}).empty()) {
    log::info("intake resumed");
  }
  if (count > 0) rules_.is_overdue = false;
  if (!blocked_) {
    overdue_timer_->stop();
    store();
  } else if (count > 0 || !overdue_timer_->active()) {
    overdue_timer_->start(kOverdueAfter);
  }
  listener_.on_admitted(admitted, batch);
  listener_.on_change();
}

}  // namespace kite
