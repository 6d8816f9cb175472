#include "delivery/lane.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/text.hpp"

namespace kite {
namespace {

/// With the attempts under way, this bounds what a crash delivers again.
constexpr std::size_t kMaxUnrecorded = 1024;
constexpr Millis kRateWarningInterval{10'000};
constexpr std::size_t kMaxBatchEvents = 1000;
constexpr Millis kProgressInterval{250};

}  // namespace

Lane::Lane(std::string name, const Setting& setting, LaneContext& context,
           std::unique_ptr<Ledger> ledger,
           const std::function<std::unique_ptr<Sink>(SinkHost&)>& open, Listener listener)
    : name_(std::move(name)),
      context_(context),
      clock_(context.clock),
      listener_(std::move(listener)),
      ledger_(std::move(ledger)),
      pump_timer_(clock_.timer([this] { pump(); })),
      batch_timer_(clock_.timer([this] { pump(); })),
      progress_timer_(clock_.timer([this] { note_progress(); })),
      outage_(name_, clock_, [this] { pump(); }),
      sink_(open(*this)),
      policy_(setting, sink_->traits(), context),
      backlog_(policy_, context.memory, clock_, *ledger_,
               {[this] { pump(); }, std::bind_front(&Lane::note, this)}),
      recorder_(clock_, *ledger_, policy_,
                {std::bind_front(&Lane::recorded, this), [this] { pump(); }}),
      run_log_(name_, policy_, context, recorder_, stats_) {
  schedule();
}

Lane::~Lane() = default;

void Lane::wake(Seq lowest) {
  if (policy_.gates->any()) {
    recorder_.wake();
    recorder_.flush(outage_.reason());
  } else {
    backlog_.wake(lowest);
    refill();
  }
}

void Lane::discard(const std::vector<Seq>& seqs) {
  for (const Seq seq : seqs) {
    backlog_.discard(seq);
    blame_.forget(seq);
  }
  // Neither a retry of what is gone nor a wait for someone to take it need hold up the rest.
  for (auto at = slots_.begin(); at != slots_.end();) {
    const auto& [ticket, slot] = *at++;
    if ((slot.backing_off || policy_.cancel_at_stop) &&
        backlog_.is_discarded(slot.deliveries.front().seq)) {
      give_back(ticket);
    }
  }
  schedule();
}

void Lane::cancel(const std::vector<Seq>& seqs) {
  discard(seqs);
  // An attempt keeps its slot until it has ended, so the next one never runs beside it.
  for (auto& [ticket, slot] : slots_) {
    const bool is_meant = std::ranges::any_of(slot.deliveries, [&](const Delivery& one) {
      return std::ranges::count(seqs, one.seq) > 0;
    });
    const bool has_verdict =
        std::ranges::count(reports_, std::optional(ticket), &Report::ticket) > 0;
    if (is_meant && !slot.backing_off && !has_verdict && !std::exchange(slot.is_cancelled, true))
      cut_short(ticket, slot);
  }
}

void Lane::set_paused_by_hand(bool paused) {
  paused_by_hand_ = paused;
  schedule();
}

void Lane::set_paused(bool paused) {
  paused_ = paused;
  schedule();
}

std::size_t Lane::attempts_under_way() const {
  return static_cast<std::size_t>(
      std::ranges::count_if(slots_, [](const auto& entry) { return !entry.second.backing_off; }));
}

std::optional<Spending> Lane::spent() const {
  return policy_.budget ? std::optional(recorder_.spent()) : std::nullopt;
}

bool Lane::may_close(bool patient) const {
  const bool attempts_matter = !policy_.waits_for_consumer || (patient && !policy_.cancel_at_stop);
  return reports_.empty() && recorder_.idle() && !(attempts_matter && attempts_under_way() > 0);
}

void Lane::stop() {
  stopped_ = true;
  recorder_.stop();
  for (auto at = slots_.begin(); at != slots_.end();) {
    const auto& [ticket, slot] = *at++;
    if (slot.backing_off) give_back(ticket);
  }
  if (policy_.cancel_at_stop) {
    for (auto& [ticket, slot] : slots_) report(ticket, Verdict::unavailable({}));
  }
  schedule();
}

void Lane::interrupt() {
  pump();

  for (auto& [ticket, slot] : slots_) cut_short(ticket, slot);
}

bool Lane::idle() const {
  const bool nothing_waits = backlog_.empty() && !recorder_.is_clearing() && !recorder_.holds_any();
  return slots_.empty() && recorder_.idle() && (stopped_ || paused_by_hand_ || nothing_waits);
}

void Lane::available() {
  reports_.push_back({std::nullopt, Verdict::delivered()});
  schedule();
}

void Lane::finish() { listener_.on_finish(); }

bool Lane::is_busy() const {
  return pump_timer_->active() || !recorder_.idle() || backlog_.is_loading();
}

void Lane::schedule() {
  if (!pump_timer_->active()) pump_timer_->start(Millis(0));
}

void Lane::pump() {
  halted_ = false;
  for (Report& one : std::exchange(reports_, {})) {
    if (one.ticket) {
      conclude(*one.ticket, std::move(one.verdict));
    } else {
      end_outage();
    }
  }
  while (may_start() && is_next_due() && recorder_.take_permit(backlog_.peek()->seq))
    start(take_next());
  recorder_.return_permit();
  recorder_.flush(outage_.reason());
  refill();
  listener_.on_progress();
}

void Lane::refill() {
  // A page that was read before a refund may have an event that the rate limit holds again.
  if (!recorder_.may_read()) backlog_.shed();
  // Reading can settle events too, and those must not pile up while the disk is full.
  if (stopped_ || paused_ || !recorder_.may_read() || recorder_.unsent() >= kMaxUnrecorded) return;
  if (paused_by_hand_ || recorder_.is_over_budget() || (outage_.since() && !may_start())) {
    backlog_.shed();
  } else if (outage_.since() && !policy_.batch_window) {
    backlog_.refill(Backlog::Appetite::probing);
  } else {
    backlog_.refill(may_start() ? Backlog::Appetite::hungry : Backlog::Appetite::ahead);
  }
}

bool Lane::may_start() const {
  if (stopped_ || paused_ || paused_by_hand_ || halted_) return false;
  if (slots_.size() >= outage_.allowed(policy_.slots)) return false;
  return policy_.sync_each_verdict ? slots_.size() + recorder_.unrecorded() < policy_.slots
                                   : recorder_.unrecorded() < kMaxUnrecorded;
}

bool Lane::is_next_due() {
  const Delivery* first = backlog_.peek();
  if (first == nullptr || !policy_.batch_window) return first != nullptr;
  const Millis left = first->arrival_uptime + *policy_.batch_window - clock_.uptime();
  if (left > Millis(0)) batch_timer_->start(left);
  return left <= Millis(0) && backlog_.is_as_full_as_it_gets();
}

std::vector<Delivery> Lane::take_next() {
  std::vector<Delivery> next;
  do {
    next.push_back(backlog_.take());

  } while (policy_.batch_window && next.size() < kMaxBatchEvents && backlog_.peek() != nullptr);
  return next;
}

void Lane::start(std::vector<Delivery> deliveries) {
  const Ticket ticket = next_ticket_++;
  Slot& slot = slots_[ticket] = {std::move(deliveries), run_log_.begin()};
  // A probe is counted with its verdict, so that probing a sink that is away writes nothing.
  if (!outage_.since()) count_uses(slot);
  Done done = [this, ticket](Verdict verdict) { report(ticket, std::move(verdict)); };
  try {
    slot.attempt = policy_.batch_window ? sink_->deliver_batch(slot.deliveries, std::move(done))
                                        : sink_->deliver(slot.deliveries.front(), std::move(done));
  } catch (const Error& error) {
    report(ticket, Verdict::unavailable(error.what()));
  }
  const bool is_a_run = slot.attempt && !policy_.is_pipelined && !policy_.waits_for_consumer;
  if (is_a_run && !progress_timer_->active()) progress_timer_->start(kProgressInterval);
  if (!slot.attempt || !policy_.timeout) return;
  slot.timer = clock_.timer([this, ticket, &slot] {
    const Millis age = slot.attempt->age().value_or(*policy_.timeout);
    age < *policy_.timeout ? slot.timer->start(*policy_.timeout - age) : cut_short(ticket, slot);
  });
  slot.timer->start(*policy_.timeout);
}

void Lane::note_progress() {
  for (auto& [ticket, slot] : slots_) {
    if (!slot.attempt) continue;
    run_log_.note_progress(slot.run, slot.deliveries, *slot.attempt);
    progress_timer_->start(kProgressInterval);
  }
  recorder_.flush(outage_.reason());
}

/// Verdicts wait for the next pump, so that a sink is never re-entered or cancelled mid-call.
void Lane::report(Ticket ticket, Verdict verdict) {
  halted_ = halted_ || verdict.kind == Verdict::Kind::unavailable;
  if (const auto slot = slots_.find(ticket); slot != slots_.end()) slot->second.timer.reset();
  reports_.push_back({ticket, std::move(verdict)});
  schedule();
}

void Lane::cut_short(Ticket ticket, Slot& slot) {
  const std::size_t earlier_reports = reports_.size();
  const bool will_report = slot.attempt && slot.attempt->interrupt();
  slot.cut_short = reports_.size() == earlier_reports;
  if (!will_report) report(ticket, Verdict::failed({}));
}

/// Events behind this one were only waiting for their turn.
void Lane::restart_timeouts_after(Ticket ticket) {
  if (!policy_.timeout) return;
  for (auto later = slots_.upper_bound(ticket); later != slots_.end(); ++later) {
    const Slot& slot = later->second;
    if (slot.timer && !slot.backing_off) slot.timer->start(*policy_.timeout);
  }
}

void Lane::count_uses(Slot& slot) {
  for (const Delivery& delivery : slot.deliveries) {
    auto key = backlog_.take_uncounted(delivery.seq);
    if (!key) continue;
    slot.counted.push_back({delivery.seq, slot.run.started_at, std::move(*key)});
    recorder_.count_use(slot.counted.back());
  }
}

void Lane::give_back(Ticket ticket) {
  auto node = slots_.extract(ticket);
  for (Delivery& delivery : node.mapped().deliveries) backlog_.put_back(std::move(delivery));
}

void Lane::conclude(Ticket ticket, Verdict verdict) {
  auto node = slots_.extract(ticket);
  if (!node) return;
  Slot& slot = node.mapped();
  verdict.reason = without_secrets(std::move(verdict.reason));
  // A command that exits 0 when it is told to end has not done its job.
  if (slot.cut_short) {
    verdict =
        Verdict::failed("timed out after " + format_duration(policy_.timeout.value_or(Millis(0))));
  }
  const bool is_answer =
      verdict.kind != Verdict::Kind::unavailable && verdict.kind != Verdict::Kind::failed;
  if (is_answer) blame_.sink_worked(ticket);
  if (verdict.may_blame_event && policy_.allows_passing() &&
      blame_.refused(slot.deliveries.front().seq, next_ticket_, outage_.since().has_value())) {
    verdict = Verdict::failed(verdict.reason);
  }
  // A stop often signals the commands too, so a failure now says nothing of the event.
  const bool is_interrupted = stopped_ && verdict.kind == Verdict::Kind::failed;
  const bool is_cancelled = slot.is_cancelled && slot.cut_short;
  using State = RunRecord::State;
  const auto run = run_log_.end(slot.run, slot.deliveries, slot.attempt.get(),
                                is_cancelled     ? State::cancelled
                                : is_interrupted ? State::interrupted
                                                 : static_cast<State>(verdict.kind));
  slot.attempt.reset();
  if (verdict.kind == Verdict::Kind::unavailable) return wait_for_sink(std::move(slot), verdict);
  count_uses(slot);
  if (is_cancelled || is_interrupted) {
    for (Delivery& delivery : slot.deliveries) backlog_.put_back(std::move(delivery));
    return;
  }
  if (policy_.is_pipelined && verdict.kind == Verdict::Kind::delivered)
    restart_timeouts_after(ticket);
  end_outage();
  settle(std::move(slot), verdict, run);
}

void Lane::wait_for_sink(Slot slot, const Verdict& verdict) {
  for (const RateUse& use : slot.counted) {
    recorder_.refund_use(use);
    backlog_.discard(use.seq);
  }
  if (stopped_) return;
  last_error_ = verdict.reason;
  if (verdict.may_blame_event) {
    outage_.note_stuck_on(slot.deliveries.front().seq, verdict);
  } else {
    outage_.note(verdict);
  }
  // The next probe takes another event, in case this one is the cause.
  const bool tries_others = policy_.allows_passing() && !verdict.will_announce;
  for (Delivery& delivery : slot.deliveries)
    tries_others ? backlog_.set_aside(std::move(delivery)) : backlog_.put_back(std::move(delivery));
  backlog_.shed();
}

void Lane::end_outage() {
  outage_.end();
  if (!outage_.since()) backlog_.recall();
}

void Lane::settle(Slot slot, const Verdict& verdict, const std::shared_ptr<const RunRecord>& run) {
  using Kind = Verdict::Kind;
  const bool has_failed = verdict.kind == Kind::failed || verdict.kind == Kind::rejected;
  if (has_failed) ++stats_.failed_attempts;
  if (has_failed && !stopped_) last_error_ = verdict.reason;

  std::vector<Delivery> to_retry;
  for (Delivery& delivery : slot.deliveries) {
    DeliveryUpdate update{.seq = delivery.seq,
                          .status = Status::ready,
                          .attempts = delivery.attempt,
                          .reason = verdict.reason,
                          .at = clock_.now(),
                          .attempt_failed = has_failed,
                          .run = run && run->seq == delivery.seq ? run : nullptr};
    if (verdict.kind == Kind::delivered) {
      update.status = Status::delivered;
      stats_.latency.add(clock_.uptime() - delivery.arrival_uptime);
    } else if (verdict.kind == Kind::skipped) {
      update.status = Status::filtered;
      log::warn("sink {}: #{} was skipped: {}", name_, delivery.seq, verdict.reason);
    } else if (verdict.kind == Kind::parked) {
      update.is_parked = true;
      --update.attempts;
    } else if (verdict.kind == Kind::rejected || delivery.attempt >= policy_.max_attempts) {
      update.status = Status::failed;
    } else {
      ++delivery.attempt;
      to_retry.push_back(std::move(delivery));
    }
    note(std::move(update));
  }
  if (!to_retry.empty()) back_off(std::move(to_retry), verdict.reason);
}

void Lane::back_off(std::vector<Delivery> deliveries, const std::string& reason) {
  const unsigned failures = deliveries.front().attempt - 1;
  // What was flushed during its attempt need not keep the rest waiting.
  const Millis delay =
      backlog_.is_discarded(deliveries.front().seq) ? Millis(0) : policy_.retry.after(failures);
  log::warn("sink {}: #{} failed (attempt {} of {}), retrying in {}: {}", name_,
            deliveries.front().seq, failures, policy_.max_attempts, format_age(delay), reason);
  const Ticket ticket = next_ticket_++;
  Slot& slot = slots_[ticket] = {std::move(deliveries)};
  slot.backing_off = true;
  slot.timer = clock_.timer([this, ticket] {
    give_back(ticket);
    pump();
  });
  slot.timer->start(delay);
}

void Lane::note(DeliveryUpdate update) {
  if (update.status == Status::failed) {
    log::error("sink {}: #{} is a dead letter after {}: {}", name_, update.seq,
               plural(update.attempts, "attempt"), update.reason.words());
  } else {
    log::debug("sink {}: #{} is {} ({})", name_, update.seq, name_of(update.status),
               update.reason.words());
  }

  if (is_settled(update.status)) {
    ++(update.status == Status::delivered ? stats_.delivered
       : update.status == Status::failed  ? stats_.dead_letters
                                          : stats_.filtered);
  }
  if (update.leaves_lane()) {
    blame_.forget(update.seq);
    backlog_.finish(update.seq);
  }
  recorder_.add(std::move(update));
}

void Lane::recorded(const std::vector<Seq>& ended, const Recorded& answer) {
  const GatePass& pass = answer.pass;
  paused_by_hand_ = answer.is_paused;
  for (const Seq seq : ended) backlog_.forget(seq);
  if (pass.lowest_cleared) backlog_.wake(*pass.lowest_cleared);
  stats_.filtered += pass.filtered.size();
  if (policy_.gates->supersede && !pass.filtered.empty()) {
    std::vector<Seq> seqs;
    for (const Outcome& one : pass.filtered) seqs.push_back(one.seq);
    cancel(seqs);
  }
  for (const Seq seq : pass.awaiting)
    log::info("sink {0}: #{1} waits for approval: kite queue approve {1}", name_, seq);
  if (!std::exchange(was_over_budget_, answer.is_over_budget) && answer.is_over_budget &&
      policy_.budget) {
    log::warn("sink {}: its {} is spent, so events wait for {}", name_, policy_.budget->describe(),
              format_age(answer.budget.room_in.value_or(Millis(0))));
  }
  if (pass.first_rate_limited &&
      (!rate_warned_at_ || clock_.uptime() - *rate_warned_at_ >= kRateWarningInterval)) {
    rate_warned_at_ = clock_.uptime();
    log::warn("sink {}: #{} and later events with its key wait for the {}", name_,
              *pass.first_rate_limited, policy_.gates->rate_limit->describe());
  }
  pump();
}

}  // namespace kite
