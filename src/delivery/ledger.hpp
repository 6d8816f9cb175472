#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/pinned.hpp"
#include "event/record.hpp"

namespace kite {

/// An event that waits for one sink. Its record has no `event` if the stored bytes are damaged.
struct Waiting {
  Record record;
  /// Those that failed so far.
  unsigned attempts = 0;
  /// It was a dead letter, and has been handed back.
  bool replayed = false;
};

struct PageRequest {
  Seq after;
  std::size_t max_count;
  /// The event that passes this is the page's last.
  std::size_t max_bytes;
};

struct Page {
  std::vector<Waiting> items;
  bool more = false;
};

struct DeliveryUpdate {
  Seq seq;
  /// Still `ready` after a failed attempt that will be followed by another.
  Status status;
  unsigned attempts;
  std::string reason;
  Instant at;
  bool attempt_failed = false;
};

/// One sink's share of the queue, as its lane sees it. Calls report back later, on the loop, and
/// not at all once the ledger is destroyed.
class Ledger : Pinned {
 public:
  virtual ~Ledger() = default;

  virtual void load(PageRequest request, std::function<void(Page)> done) = 0;

  /// `done` follows the synced commit. `trouble` is why the sink is unavailable, or empty.
  virtual void record(std::vector<DeliveryUpdate> updates, std::string trouble,
                      std::function<void()> done) = 0;
};

}  // namespace kite
