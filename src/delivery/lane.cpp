#include "delivery/lane.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "base/log.hpp"
#include "base/text.hpp"

namespace kite {
namespace {

/// With the attempts under way, this bounds what a crash delivers again.
constexpr std::size_t kMaxUnrecorded = 1024;
constexpr std::size_t kMaxBytesUnderWay = 16 * kMiB;
constexpr std::size_t kMaxBatchEvents = 1000;

}  // namespace

Lane::Lane(std::string name, const Setting& setting, Clock& clock, std::unique_ptr<Ledger> ledger,
           const std::function<std::unique_ptr<Sink>(SinkHost&)>& open, Listener listener)
    : name_(std::move(name)),
      clock_(clock),
      listener_(std::move(listener)),
      ledger_(std::move(ledger)),
      pump_timer_(clock.timer([this] { pump(); })),
      batch_timer_(clock.timer([this] { pump(); })),
      backlog_(*ledger_, {[this] { pump(); },
                          [this](const Delivery& delivery, Status status, std::string reason) {
                            settle(delivery, {delivery.seq, status, delivery.attempt - 1,
                                              std::move(reason), clock_.now()});
                          }}),
      outage_(name_, clock, [this] { pump(); }),
      sink_(open(*this)),
      policy_(setting, sink_->traits()) {
  schedule();
}

Lane::~Lane() = default;

void Lane::wake(Seq lowest) {
  backlog_.wake(lowest);
  if (!stopped_) backlog_.refill();
}

void Lane::stop() {
  stopped_ = true;
  for (auto at = slots_.begin(); at != slots_.end();) {
    const auto& [ticket, slot] = *at++;
    if (slot.backing_off) vacate(ticket);
  }
  schedule();
}

void Lane::interrupt() {
  pump();
  interrupted_ = true;
  for (auto& [ticket, slot] : slots_) cut_short(ticket, slot);
}

bool Lane::idle() const {
  return slots_.empty() && updates_.empty() && !recording_ && (stopped_ || backlog_.empty());
}

void Lane::available() {
  reports_.push_back({std::nullopt, Verdict::delivered()});
  schedule();
}

void Lane::finish() { listener_.on_finish(); }

void Lane::schedule() {
  if (!pump_timer_->active()) pump_timer_->start(Millis(0));
}

void Lane::pump() {
  halted_ = false;
  for (Report& one : std::exchange(reports_, {})) {
    if (one.ticket) {
      conclude(*one.ticket, std::move(one.verdict));
    } else {
      outage_.end();
    }
  }
  while (may_start()) {
    std::vector<Delivery> next = take_next();
    if (next.empty()) break;
    start(std::move(next));
  }
  record_updates();
  if (!stopped_) backlog_.refill();
  listener_.on_progress();
}

bool Lane::may_start() const {
  if (stopped_ || halted_ || slot_bytes_ >= kMaxBytesUnderWay) return false;
  if (slots_.size() >= outage_.allowed(policy_.slots)) return false;
  return policy_.sync_each_verdict ? slots_.size() + unrecorded_ < policy_.slots
                                   : unrecorded_ < kMaxUnrecorded;
}

std::vector<Delivery> Lane::take_next() {
  const Delivery* first = backlog_.peek();
  if (first == nullptr) return {};
  if (policy_.batch_window) {
    const Millis age = std::chrono::abs(clock_.now() - first->received_at);
    if (age < *policy_.batch_window) {
      batch_timer_->start(*policy_.batch_window - age);
      return {};
    }
    if (!backlog_.is_as_full_as_it_gets()) return {};
  }
  std::vector<Delivery> next;
  do {
    next.push_back(backlog_.take());
    next.back().in_envelope = policy_.envelope;
  } while (policy_.batch_window && next.size() < kMaxBatchEvents && backlog_.peek() != nullptr);
  return next;
}

void Lane::start(std::vector<Delivery> deliveries) {
  const Ticket ticket = next_ticket_++;
  Slot& slot = occupy(ticket, std::move(deliveries));
  Done done = [this, ticket](Verdict verdict) { report(ticket, std::move(verdict)); };
  try {
    slot.attempt = policy_.batch_window ? sink_->deliver_batch(slot.deliveries, std::move(done))
                                        : sink_->deliver(slot.deliveries.front(), std::move(done));
  } catch (const Error& error) {
    report(ticket, Verdict::unavailable(error.what()));
  }
  if (!slot.attempt || !policy_.timeout) return;
  slot.timer = clock_.timer([this, ticket, &slot] {
    slot.timed_out = true;
    cut_short(ticket, slot);
  });
  slot.timer->start(*policy_.timeout);
}

/// Verdicts wait for the next pump, so that a sink is never re-entered or cancelled mid-call.
void Lane::report(Ticket ticket, Verdict verdict) {
  halted_ = halted_ || verdict.kind == Verdict::Kind::unavailable;
  if (const auto slot = slots_.find(ticket); slot != slots_.end()) slot->second.timer.reset();
  reports_.push_back({ticket, std::move(verdict)});
  schedule();
}

void Lane::cut_short(Ticket ticket, Slot& slot) {
  if (!slot.attempt || !slot.attempt->interrupt()) report(ticket, Verdict::failed({}));
}

Lane::Slot& Lane::occupy(Ticket ticket, std::vector<Delivery> deliveries) {
  Slot& slot = slots_[ticket];
  slot.deliveries = std::move(deliveries);
  for (const Delivery& delivery : slot.deliveries) slot.bytes += delivery.bytes();
  slot_bytes_ += slot.bytes;
  return slot;
}

std::vector<Delivery> Lane::vacate(Ticket ticket) {
  auto node = slots_.extract(ticket);
  slot_bytes_ -= node.mapped().bytes;
  return std::move(node.mapped().deliveries);
}

void Lane::conclude(Ticket ticket, Verdict verdict) {
  const auto slot = slots_.find(ticket);
  if (slot == slots_.end()) return;
  // A command that exits 0 when it is told to end has not done its job.
  if (slot->second.timed_out) {
    verdict =
        Verdict::failed("timed out after " + format_duration(policy_.timeout.value_or(Millis(0))));
  }
  std::vector<Delivery> deliveries = vacate(ticket);
  if (interrupted_) return;

  if (verdict.kind != Verdict::Kind::delivered) last_error_ = verdict.reason;
  if (verdict.kind == Verdict::Kind::unavailable) {
    if (!stopped_) outage_.note(verdict);
    for (Delivery& delivery : deliveries) backlog_.put_back(std::move(delivery));
    return;
  }
  outage_.end();
  if (verdict.kind != Verdict::Kind::delivered) {
    fail(std::move(deliveries), verdict);
    return;
  }
  for (const Delivery& delivery : deliveries) {
    settle(delivery,
           {delivery.seq, Status::delivered, delivery.attempt, verdict.reason, clock_.now()});
  }
}

void Lane::fail(std::vector<Delivery> deliveries, const Verdict& verdict) {
  std::vector<Delivery> to_retry;
  for (Delivery& delivery : deliveries) {
    DeliveryUpdate update{delivery.seq,   Status::ready, delivery.attempt,
                          verdict.reason, clock_.now(),  true};
    if (verdict.kind == Verdict::Kind::rejected || delivery.attempt >= policy_.max_attempts) {
      update.status = Status::failed;
      settle(delivery, std::move(update));
    } else {
      updates_.push_back(std::move(update));
      ++delivery.attempt;
      to_retry.push_back(std::move(delivery));
    }
  }
  if (!to_retry.empty() && !stopped_) back_off(std::move(to_retry), verdict.reason);
}

void Lane::back_off(std::vector<Delivery> deliveries, const std::string& reason) {
  const unsigned failures = deliveries.front().attempt - 1;
  const Millis delay = policy_.retry.after(failures);
  log::warn("sink {}: #{} failed (attempt {} of {}), retrying in {}: {}", name_,
            deliveries.front().seq, failures, policy_.max_attempts, format_age(delay), reason);
  const Ticket ticket = next_ticket_++;
  Slot& slot = occupy(ticket, std::move(deliveries));
  slot.backing_off = true;
  slot.timer = clock_.timer([this, ticket] {
    for (Delivery& delivery : vacate(ticket)) backlog_.put_back(std::move(delivery));
    pump();
  });
  slot.timer->start(delay);
}

void Lane::settle(const Delivery& delivery, DeliveryUpdate update) {
  if (update.status == Status::failed) {
    log::error("sink {}: #{} is a dead letter after {}: {}", name_, delivery.seq,
               plural(update.attempts, "attempt"), update.reason);
  } else {
    log::debug("sink {}: #{} {}", name_, delivery.seq, name_of(update.status));
  }
  ++unrecorded_;
  updates_.push_back(std::move(update));
}

void Lane::record_updates() {
  if (recording_ || (updates_.empty() && recorded_trouble_ == outage_.reason())) return;
  recording_ = true;
  recorded_trouble_ = outage_.reason();
  std::vector<Seq> settled;
  for (const DeliveryUpdate& update : updates_) {
    if (is_settled(update.status)) settled.push_back(update.seq);
  }
  ledger_->record(std::exchange(updates_, {}), outage_.reason(), [this, settled] {
    recording_ = false;
    unrecorded_ -= settled.size();
    for (const Seq seq : settled) backlog_.forget(seq);
    pump();
  });
}

}  // namespace kite
