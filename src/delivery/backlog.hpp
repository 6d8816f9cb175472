#pragma once

#include <functional>
#include <map>
#include <set>

#include "delivery/ledger.hpp"
#include "delivery/sink.hpp"

namespace kite {

/// The front of a sink's waiting events, read ahead from the ledger, and the choice of which goes
/// next. The rest of the backlog stays on disk.
class Backlog : Pinned {
 public:
  struct Listener {
    /// There may be something new to take.
    Task on_change;
    /// An event is settled without an attempt.
    std::function<void(const Delivery&, Status, std::string reason)> on_settled;
  };

  Backlog(Ledger& ledger, Listener listener);

  /// The ledger has new waiting events, from `lowest` on.
  void wake(Seq lowest);
  /// Reads on, if there is room and anything to read.
  void refill();

  /// The next to go, if any may go now.
  const Delivery* peek() const;
  Delivery take();
  /// It was taken, and found the sink unavailable.
  void put_back(Delivery delivery);
  /// Its end is in the ledger, so reading it again would mean that it was replayed.
  void forget(Seq seq) { known_.erase(seq); }

  /// Whether waiting for the ledger would add nothing to what can be taken.
  bool is_as_full_as_it_gets() const;
  /// Nothing waits, here or in the ledger.
  bool empty() const { return ready_.empty() && !more_ && !loading_; }

 private:
  bool has_room() const;
  void absorb(Page page);

  Ledger& ledger_;
  Listener listener_;
  std::map<Seq, Delivery> ready_;
  std::size_t bytes_ = 0;
  /// All that was read and is still waiting as far as the ledger knows.
  std::set<Seq> known_;
  Seq cursor_ = 0;
  bool more_ = true;
  bool loading_ = false;
  bool rewound_ = false;
  bool reached_end_ = false;
};

}  // namespace kite
