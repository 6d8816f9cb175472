#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/pinned.hpp"
#include "event/facts.hpp"
#include "event/record.hpp"
#include "pipeline/trace.hpp"

namespace kite {

/// What dedup remembers. It changes together with the event that is stored, or not at all.
class DedupMemory {
 public:
  struct Sighting {
    Seq first;
    Instant at;
  };

  virtual std::optional<Sighting> recall(const std::string& key) = 0;
  virtual void remember(const std::string& key, Sighting sighting) = 0;

 protected:
  ~DedupMemory() = default;
};

/// How the reasons begin for a duplicate, and for an event below a sink's threshold.
inline constexpr std::string_view kDuplicateReason = "scoring.dedup: a duplicate of #";
inline constexpr std::string_view kThresholdReason = "importance ";

/// A sink that an event is routed to.
struct Target {
  std::string sink;
  /// Why this sink does not get it after all, or empty.
  std::string filtered_by;
};

/// One event's way through the stages.
struct Passage {
  Passage(Record stored, DedupMemory& dedup_memory)
      : record(std::move(stored)), facts(*record.event), memory(dedup_memory) {}

  Record record;
  Facts facts;
  DedupMemory& memory;
  /// Which rule ended the way, or empty.
  std::string filtered_by;
  bool is_scored = false;
  std::vector<Target> targets;
  /// Where to note each rule that is tried; or null.
  Trace* trace = nullptr;

  /// Says more of the rule that was tried last.
  void note(std::string_view detail, bool matched = true) const {
    if (trace == nullptr || trace->empty()) return;
    trace->back().detail = detail;
    trace->back().matched = matched;
  }
};

/// A step of the pipeline. It runs on the storage thread, and keeps no state of its own.
class Stage : Pinned {
 public:
  virtual ~Stage() = default;
  virtual void apply(Passage& passage) const = 0;
};

}  // namespace kite
