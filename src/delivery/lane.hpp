#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "delivery/backlog.hpp"
#include "delivery/blame.hpp"
#include "delivery/lane_stats.hpp"
#include "delivery/outage.hpp"
#include "delivery/policy.hpp"
#include "delivery/recorder.hpp"
#include "delivery/run_log.hpp"
#include "delivery/sink.hpp"
#include "queue/ledger.hpp"

namespace kite {

/// Drives one sink: order, concurrency, time-outs, retries and dead letters. Lanes share only a
/// budget of memory, so one that is stuck holds up no other.
class Lane final : SinkHost, Pinned {
 public:
  struct Listener {
    /// `idle` or `outage` may have changed.
    Task on_progress;
    /// The sink asked kite to stop.
    Task on_finish;
  };

  Lane(std::string name, const Setting& setting, LaneContext& context,
       std::unique_ptr<Ledger> ledger, const std::function<std::unique_ptr<Sink>(SinkHost&)>& open,
       Listener listener);
  ~Lane();

  /// The ledger has new waiting events, from `lowest` on.
  void wake(Seq lowest);

  /// These no longer wait in the ledger. An attempt under way goes on, but none follows it.
  void discard(const std::vector<Seq>& seqs);
  /// The same, and it ends their attempts.
  void cancel(const std::vector<Seq>& seqs);
  /// A person has paused or resumed the sink.
  void set_paused_by_hand(bool paused);
  void reopen() { sink_->reopen(); }

  /// For a reload: while paused it starts no attempt, and those under way count as usual.
  void set_paused(bool paused);
  /// An attempt is under way that closing the sink would repeat. What a consumer has not taken is
  /// no repeat.
  bool has_work_under_way() const {
    return !policy_.waits_for_consumer && attempts_under_way() > 0;
  }
  /// Closing it now would repeat nothing. If it is `patient`, a consumer still has time to finish.
  bool may_close(bool patient) const;

  /// Starts no more attempts, and lets those under way finish.
  void stop();
  /// After `stop`: ends the attempts under way. Their events stay waiting, with no attempt used.
  void interrupt();

  /// Nothing is under way or unrecorded, and nothing waits unless the lane is stopped.
  bool idle() const;

  std::size_t attempts_under_way() const;
  /// Nothing without a budget.
  std::optional<Spending> spent() const;
  const std::optional<Budget>& budget() const { return policy_.budget; }
  const LaneStats& stats() const { return stats_; }
  const std::string& name() const { return name_; }
  const Policy& policy() const { return policy_; }
  const Outage& outage() const { return outage_; }
  const std::string& last_error() const { return last_error_; }

 private:
  using Ticket = Blame::Ticket;

  /// An attempt under way, or the wait before its retry. A retry keeps its slot, so with one slot
  /// nothing overtakes it.
  struct Slot {
    std::vector<Delivery> deliveries;
    RunLog::Entry run;
    /// Those of them that this attempt has counted against the rate limit.
    std::vector<RateUse> counted;
    std::unique_ptr<Attempt> attempt;
    std::unique_ptr<Timer> timer;
    bool backing_off = false;
    /// It was told to end, by its time-out or by a stop, before it had a verdict.
    bool cut_short = false;
    bool is_cancelled = false;
  };

  /// From the sink. One without a ticket says that it is available.
  struct Report {
    std::optional<Ticket> ticket;
    Verdict verdict;
  };

  void available() override;
  void finish() override;
  bool is_busy() const override;
  std::string without_secrets(std::string text) const override {
    return masked(std::move(text), context_.secrets);
  }

  void schedule();
  void pump();
  void refill();

  bool may_start() const;
  bool is_next_due();
  std::vector<Delivery> take_next();
  void note_progress();
  void start(std::vector<Delivery> deliveries);
  void report(Ticket ticket, Verdict verdict);
  void cut_short(Ticket ticket, Slot& slot);
  void restart_timeouts_after(Ticket ticket);

  void count_uses(Slot& slot);
  void give_back(Ticket ticket);
  void conclude(Ticket ticket, Verdict verdict);
  void wait_for_sink(Slot slot, const Verdict& verdict);
  void end_outage();
  void settle(Slot slot, const Verdict& verdict, const std::shared_ptr<const RunRecord>& run);
  void back_off(std::vector<Delivery> deliveries, const std::string& reason);
  void note(DeliveryUpdate update);
  void recorded(const std::vector<Seq>& ended, const Recorded& answer);

  std::string name_;
  const LaneContext& context_;
  Clock& clock_;
  Listener listener_;
  std::unique_ptr<Ledger> ledger_;
  std::unique_ptr<Timer> pump_timer_;
  std::unique_ptr<Timer> batch_timer_;
  std::unique_ptr<Timer> progress_timer_;
  Outage outage_;

  std::vector<Report> reports_;
  /// An `unavailable` is among the reports, so starting more now could put them out of order.
  bool halted_ = false;
  Blame blame_;
  std::optional<Millis> rate_warned_at_;
  bool stopped_ = false;
  bool paused_ = false;
  bool paused_by_hand_ = false;
  bool was_over_budget_ = false;

  std::string last_error_;
  LaneStats stats_;

  std::unique_ptr<Sink> sink_;
  Policy policy_;
  Backlog backlog_;
  Recorder recorder_;
  RunLog run_log_;
  Ticket next_ticket_ = 0;

  // After the sink, so that attempts are destroyed before it.
  std::map<Ticket, Slot> slots_;
};

}  // namespace kite
