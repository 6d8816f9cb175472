#pragma once

#include "engine/admission.hpp"
#include "io/worker.hpp"
#include "queue/storage.hpp"

namespace kite {

/// Takes arrivals to the storage thread, one batch at a time: each batch is what arrived during the
/// commit before it, and was prepared meanwhile. When its buffer is full it has the sources pause.
class Intake : Pinned {
 public:
  struct Listener {
    /// A batch is synced. Its arrivals match the receipts.
    std::function<void(const Admitted&, const Batch&)> on_admitted;
    /// `is_full` or `blocked_by` has changed.
    Task on_change;
  };

  Intake(Loop& loop, queue::Storage& storage, Listener listener);

  /// For batches from now on. Call it before the first `submit`.
  void set_rules(AdmissionRules rules);

  void submit(Arrival arrival);
  /// Events have settled, so there may be room for what is blocked.
  void retry();

  bool is_full() const;
  /// Why nothing has been stored for a second or more; empty otherwise.
  const std::string& blocked_by() const { return announced_block_; }
  /// Nothing is on its way to disk. What is blocked does not count once `patient` is false.
  bool idle(bool patient) const {
    return !storing_ && (buffered_events_ == 0 || (!patient && blocked_));
  }

 private:
  void pass_on_arrivals();
  void line_up(Batch& chunk);
  void store();
  void stored(Batch batch, const Admitted& admitted);

  Loop& loop_;
  queue::Storage& storage_;
  AdmissionRules rules_;
  Listener listener_;
  /// An arrival is in `arrived_`, then perhaps with the preparer, then in `waiting_`.
  Batch arrived_;
  std::size_t chunks_preparing_ = 0;
  Batch waiting_;
  /// In all three.
  std::size_t buffered_events_ = 0;
  std::size_t buffered_bytes_ = 0;
  bool storing_ = false;
  bool blocked_ = false;
  std::string announced_block_;
  std::unique_ptr<Timer> arrival_timer_;
  std::unique_ptr<Timer> overdue_timer_;
  Worker preparer_;
};

}  // namespace kite
