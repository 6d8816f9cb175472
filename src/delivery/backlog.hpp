#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>

#include "delivery/order_chains.hpp"
#include "delivery/policy.hpp"
#include "queue/ledger.hpp"

namespace kite {

/// The front of the events that may go to a sink, read ahead from the ledger, and the choice of
/// which goes next. It is a cache: an event's payload can be dropped at any time, and read again.
class Backlog : Pinned {
 public:
  struct Listener {
    /// There may be something new to take.
    Task on_change;
    /// An event is settled without an attempt.
    std::function<void(DeliveryUpdate)> on_update;
  };

  Backlog(const Policy& policy, LaneMemory& memory, Clock& clock, Ledger& ledger,
          Listener listener);

  /// The ledger has new events that may go, from `lowest` on.
  void wake(Seq lowest);

  enum class Appetite {
    /// No attempt can start now, so it only reads ahead.
    ahead,
    /// An attempt could start.
    hungry,
    /// One attempt is to try a sink that was unavailable.
    probing,
  };
  void refill(Appetite appetite);

  /// The next to go, if any is at hand.
  const Delivery* peek() const;
  /// What `peek` has just returned.
  Delivery take();
  /// It was taken, and must go again.
  void put_back(Delivery delivery);
  /// It was taken, and goes again once there is no other to try, or at `recall`.
  void set_aside(Delivery delivery);
  void recall();
  /// It was taken or is damaged, and is over, so the next of its key may go.
  void finish(Seq seq);
  /// Its end is in the ledger, so reading it again would mean that it was replayed.
  void forget(Seq seq) { entries_.erase(seq); }

  /// Gives the key, once, of an event that is to be counted against the rate limit.
  std::optional<std::string> take_uncounted(Seq seq) {
    return std::exchange(entries_.at(seq).uncounted_key, std::nullopt);
  }
  /// It may have changed in the ledger, so it must be read again before it goes.
  void discard(Seq seq);
  bool is_discarded(Seq seq) const { return entries_.at(seq).is_discarded; }
  /// Drops the payloads of all that is not taken.
  void shed();

  /// Whether waiting for the ledger would add nothing to what can be taken.
  bool is_as_full_as_it_gets() const;
  /// Nothing may go, here or in the ledger.
  bool empty() const { return entries_.empty() && !more_ && !loading_; }
  bool is_loading() const { return loading_; }

 private:
  struct Entry {
    /// Without its event while it is taken or shed.
    Delivery delivery;
    std::optional<std::string> order_key;
    /// What it costs while an attempt or a retry has it.
    std::size_t taken_bytes = 0;
    std::optional<std::string> uncounted_key;
    bool is_discarded = false;
  };

  bool has_room() const;
  bool is_head_shed() const;
  void request(PageRequest page);
  void absorb(Page page);
  void restore(const std::vector<Seq>& wanted, Page page);
  void fill(Entry& entry, Waiting item);
  void shed(Entry& entry);
  void give_back(Entry& entry);
  void make_dead_letter(Seq seq);
  void account();

  const Policy& policy_;
  const LaneMemory& limits_;
  LaneMemory::Share share_;
  Clock& clock_;
  Ledger& ledger_;
  Listener listener_;

  /// All that was read, and whose end the ledger does not have yet.
  std::map<Seq, Entry> entries_;
  std::set<Seq> ready_;
  /// Longest untried first.
  std::deque<Seq> aside_;
  OrderChains chains_;
  /// Entries in `chains_` that wait for an earlier one.
  std::size_t followers_ = 0;
  std::size_t held_bytes_ = 0;
  std::size_t taken_bytes_ = 0;
  std::size_t requested_bytes_ = 0;

  Seq cursor_ = 0;
  /// It grows with each page, so that little is read for a sink that turns out to be away.
  std::size_t page_events_ = 1;
  bool more_ = true;
  bool loading_ = false;
  bool rewound_ = false;
  bool reached_end_ = false;
};

}  // namespace kite
