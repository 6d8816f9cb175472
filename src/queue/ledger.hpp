#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/pinned.hpp"
#include "event/record.hpp"
#include "queue/budget.hpp"
#include "queue/gates.hpp"

namespace kite {

/// An event that may go to one sink. Its record has no `event` if the stored bytes are damaged.
struct Waiting {
  Record record;
  /// Those that failed so far.
  unsigned attempts = 0;
  /// It had ended or was parked, and has been handed back.
  bool replayed = false;
  /// How long ago it arrived.
  Millis age{0};
  /// Its key, if it has room in a rate limit and is to be counted when it goes out.
  std::optional<std::string> uncounted_key;
};

struct PageRequest {
  Seq after;
  std::size_t max_count;
  /// The event that passes this is the page's last.
  std::size_t max_bytes;
  /// If there are any: read just these, in this order, leaving out those that may no longer go.
  std::vector<Seq> only;
  /// Read what the sink's gates have cleared.
  bool is_gated = false;
};

struct Page {
  std::vector<Waiting> items;
  bool more = false;
};

struct DeliveryUpdate {
  Seq seq;
  /// Still `ready` for an event that will get another attempt.
  Status status;
  unsigned attempts;
  Reason reason;
  Instant at;
  bool attempt_failed = false;
  /// It stays `ready`, but is not read again until it is resumed.
  bool is_parked = false;
  /// The attempt that led to this, if there is a record of it.
  std::shared_ptr<const RunRecord> run;

  bool leaves_lane() const { return is_settled(status) || is_parked; }
};

/// An event counts against the rate limit, or no longer does.
struct RateUse {
  Seq seq;
  /// How long ago it went out. Nothing for a refund.
  std::optional<Millis> age;
  /// The queue no longer knows it if the event was flushed or superseded as it went out.
  std::string key;
};

/// All that a lane has to store at one time.
struct LedgerEntry {
  std::vector<RateUse> rate_uses;
  std::vector<DeliveryUpdate> updates;
  /// Why the sink is unavailable, or empty.
  std::string trouble;
  /// If there are any, a pass follows in the same commit.
  std::shared_ptr<const Gates> gates;
  std::vector<std::shared_ptr<const RunRecord>> runs;
  /// It is the lane's first, so no attempt is under way.
  bool is_first = false;
  ResultKinds emits;
  std::optional<Budget> budget;
  Spending spending;
  /// How long ago the runs began that are not to count against the budget after all.
  std::vector<Millis> refunded_runs;
  /// The lane asks to start an attempt at this event, which counts against the budget.
  std::optional<Seq> asks_permit_for;
  /// No attempt waits for it to be stored.
  bool is_unhurried = false;
};

/// What a ledger answers to an entry.
struct Recorded {
  /// Events that the entry has settled, and results that it has made.
  std::vector<Outcome> outcomes;
  GatePass pass;
  BudgetState budget;
  bool grants_permit = false;
  /// A permit has been refused, and the budget is still spent.
  bool is_over_budget = false;
  /// By a person.
  bool is_paused = false;
};

/// One sink's share of the queue, as its lane sees it. Calls report back later, on the loop, and
/// not at all once the ledger is destroyed.
class Ledger : Pinned {
 public:
  virtual ~Ledger() = default;
  virtual void load(PageRequest request, std::function<void(Page)> done) = 0;
  /// `done` follows the synced commit.
  virtual void record(LedgerEntry entry, std::function<void(Recorded)> done) = 0;
};

}  // namespace kite
