#pragma once

#include <deque>

#include "engine/admission.hpp"
#include "queue/storage.hpp"

namespace kite {

/// Takes arrivals to the storage thread, one batch at a time: each batch is what arrived during the
/// commit before it. When its buffer is full it has the sources pause.
class Intake : Pinned {
 public:
  struct Listener {
    /// A batch is synced. `arrivals` match its receipts.
    std::function<void(const Admitted&, std::span<Arrival> arrivals)> on_admitted;
    /// `is_full` or `blocked_by` has changed.
    Task on_change;
  };

  Intake(Clock& clock, queue::Storage& storage, Listener listener);

  /// For batches from now on. Call it before the first `submit`.
  void set_rules(AdmissionRules rules);

  void submit(Arrival arrival);
  /// Events have settled, so there may be room for what is blocked.
  void retry();

  bool is_full() const;
  /// Why nothing has been stored for a second or more; empty otherwise.
  const std::string& blocked_by() const { return announced_block_; }
  /// Nothing is on its way to disk. What is blocked does not count once `patient` is false.
  bool idle(bool patient) const { return !storing_ && (buffer_.empty() || (!patient && blocked_)); }

 private:
  void store();
  void stored(std::vector<Arrival>& batch, const Admitted& admitted);

  Clock& clock_;
  queue::Storage& storage_;
  AdmissionRules rules_;
  Listener listener_;
  std::deque<Arrival> buffer_;
  std::size_t buffered_bytes_ = 0;
  bool storing_ = false;
  bool blocked_ = false;
  std::string announced_block_;
  std::unique_ptr<Timer> store_timer_;
  std::unique_ptr<Timer> overdue_timer_;
};

}  // namespace kite
