#include "engine/intake.hpp"

#include "base/limits.hpp"
#include "base/log.hpp"

namespace kite {
namespace {

constexpr std::size_t kMaxBatchEvents = 1024;
constexpr std::size_t kMaxBatchBytes = 2 * kMiB;

/// A queue that is full for a moment is at work. After this long it is worth a warning.
constexpr Millis kOverdueAfter{1000};

}  // namespace

Intake::Intake(Clock& clock, queue::Storage& storage, Listener listener)
    : clock_(clock),
      storage_(storage),

      listener_(std::move(listener)),
      store_timer_(clock.timer([this] { store(); })),
      overdue_timer_(clock.timer([this] {
        rules_.is_overdue = true;
        store();
      })) {}

void Intake::set_rules(AdmissionRules rules) {
  rules_ = std::move(rules);
  retry();
}

bool Intake::is_full() const {
  return buffer_.size() >= kMaxBatchEvents || buffered_bytes_ >= kMaxBatchBytes;
}

void Intake::submit(Arrival arrival) {
  const bool was_full = is_full();
  buffered_bytes_ += arrival.bytes.size();
  buffer_.push_back(std::move(arrival));
  // After the rest of this read has been handed in.
  if (!storing_ && !blocked_ && !store_timer_->active()) store_timer_->start(Millis(0));
  if (is_full() != was_full) listener_.on_change();
}

void Intake::retry() {
  if (blocked_) store();
}

void Intake::store() {
  if (storing_ || buffer_.empty()) return;
  storing_ = true;
  const auto batch = std::make_shared<std::vector<Arrival>>();
  for (std::size_t bytes = 0;
       !buffer_.empty() && batch->size() < kMaxBatchEvents && bytes < kMaxBatchBytes;
       buffer_.pop_front()) {
    bytes += buffer_.front().bytes.size();
    buffered_bytes_ -= buffer_.front().bytes.size();
    batch->push_back(std::move(buffer_.front()));
  }
  storage_.write([batch, rules = rules_, now = clock_.now()](
                     queue::Queue& queue) { return admit(queue, rules, *batch, now); },
                 [this, batch](const Admitted& admitted) { stored(*batch, admitted); });
  // A blocked batch mostly comes back, so it has not made room in the buffer yet.
  if (!blocked_) listener_.on_change();
}

void Intake::stored(std::vector<Arrival>& batch, const Admitted& admitted) {
  storing_ = false;
  const std::size_t count = admitted.receipts.size();
  for (; batch.size() > count; batch.pop_back()) {
    buffered_bytes_ += batch.back().bytes.size();
    buffer_.push_front(std::move(batch.back()));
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
