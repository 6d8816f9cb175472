#include "delivery/recorder.hpp"

namespace kite {
namespace {

/// A timer does not run while the machine sleeps, but holds do.
constexpr Millis kMaxSleep = std::chrono::minutes(10);
/// With this many verdicts to store, the lane will soon have to wait for the commit.
constexpr std::size_t kHurryFrom = 128;

}  // namespace

Recorder::Recorder(Clock& clock, Ledger& ledger, const Policy& policy, Listener listener)
    : clock_(clock),
      ledger_(ledger),
      policy_(policy),
      listener_(std::move(listener)),
      due_timer_(clock.timer([this] { pass_now(); })),
      budget_timer_(clock.timer([this] { pass_now(); })) {}

void Recorder::pass_now() {
  needs_pass_ = true;
  listener_.on_due();
}

void Recorder::add(DeliveryUpdate update) {
  if (update.leaves_lane()) ++unrecorded_;
  updates_.push_back(std::move(update));
}

void Recorder::add(std::shared_ptr<const RunRecord> run) {
  // While the disk is full, the notes of one attempt must not pile up.
  if (run->state == RunRecord::State::running) {
    std::erase_if(runs_, [&](const auto& older) {
      return older->seq == run->seq && older->state == run->state;
    });
  }
  runs_.push_back(std::move(run));
}

void Recorder::spend(const Spending& amount) {
  if (policy_.budget) spending_ += amount;
}

void Recorder::refund_run(Millis started_at) {
  if (policy_.budget) refunded_runs_.push_back(started_at);
}

bool Recorder::take_permit(Seq seq) {
  if (!policy_.budget) return true;
  // A cost that came after the permit may have spent the budget.
  if (spending_ != Spending()) return_permit();
  if (std::exchange(has_permit_, false)) return true;
  if (!is_over_budget_ && !is_recording_) asks_permit_for_ = seq;
  return false;
}

void Recorder::return_permit() {
  if (std::exchange(has_permit_, false)) refund_run(clock_.uptime());
}

bool Recorder::has_news() const {
  return !updates_.empty() || !uses_.empty() || !runs_.empty() || spending_ != Spending() ||
         !refunded_runs_.empty() || asks_permit_for_;
}

void Recorder::refund_use(const RateUse& use) {
  uses_.push_back({use.seq, std::nullopt, use.key});
  has_refund_ = true;
}

void Recorder::wake() { needs_pass_ = needs_pass_ || policy_.gates->any(); }

void Recorder::flush(const std::string& trouble) {
  const bool passes = !is_stopped_ && (needs_pass_ || (has_news() && policy_.gates->any()));
  if (is_recording_ || (!has_news() && !passes && recorded_trouble_ == trouble)) return;
  is_recording_ = true;
  is_passing_ = passes;
  is_refunding_ = std::exchange(has_refund_, false);
  needs_pass_ = false;
  const bool is_first = !std::exchange(recorded_trouble_, trouble);

  std::vector<Seq> ended;
  for (const DeliveryUpdate& update : updates_) {
    if (update.leaves_lane()) ended.push_back(update.seq);
  }
  const bool is_unhurried =
      !passes && !policy_.budget && !policy_.sync_each_verdict && updates_.size() < kHurryFrom;
  for (RateUse& use : uses_) {
    if (use.age) use.age = clock_.uptime() - *use.age;
  }
  for (Millis& started_at : refunded_runs_) started_at = clock_.uptime() - started_at;
  ledger_.record(
      {std::exchange(uses_, {}), std::exchange(updates_, {}), trouble,
       passes ? policy_.gates : nullptr, std::exchange(runs_, {}), is_first, policy_.emits,
       policy_.budget, std::exchange(spending_, {}), std::exchange(refunded_runs_, {}),
       std::exchange(asks_permit_for_, std::nullopt), is_unhurried},
      [this, ended = std::move(ended)](const Recorded& answer) { recorded(ended, answer); });
}

void Recorder::recorded(const std::vector<Seq>& ended, const Recorded& answer) {
  const GatePass& pass = answer.pass;
  has_permit_ = answer.grants_permit;
  is_over_budget_ = answer.is_over_budget;
  spent_ = answer.budget.spent;
  is_over_budget_
      ? budget_timer_->start(std::min(answer.budget.room_in.value_or(Millis(0)), kMaxSleep))
      : budget_timer_->stop();
  is_recording_ = is_refunding_ = false;
  unrecorded_ -= ended.size();
  if (std::exchange(is_passing_, false)) {
    gates_are_current_ = pass.is_current;
    holds_any_ = pass.holds_any;
    needs_pass_ = needs_pass_ || pass.next_in == Millis(0);
    pass.next_in > Millis(0) ? due_timer_->start(std::min(*pass.next_in, kMaxSleep))
                             : due_timer_->stop();
  }
  listener_.on_recorded(ended, answer);
}

}  // namespace kite
