#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "event/record.hpp"

namespace kite {

/// Holds the newest event of each burst. It goes by when events arrived, not by when they are
/// read, so a backlog or a restart gives the same bursts.
class Debouncer {
 public:
  Debouncer(Millis quiet, std::optional<Millis> max_wait) : quiet_(quiet), max_wait_(max_wait) {}

  struct Held {
    Instant burst_since;
    std::optional<Seq> superseded;
  };

  /// Call `release_until(arrived_at)` first. `burst_since` is what an earlier run knew.
  Held hold(const std::string& key, Seq seq, Instant arrived_at,
            std::optional<Instant> burst_since);

  /// The newest of each burst that was over by `time`.
  std::vector<Seq> release_until(Instant time);
  std::optional<Instant> next_due() const;

 private:
  struct Burst {
    Seq newest;
    Instant since;
    Instant due;
  };

  Millis quiet_;
  std::optional<Millis> max_wait_;
  std::map<std::string, Burst> bursts_;
  std::set<std::pair<Instant, std::string>> by_due_;
};

}  // namespace kite
