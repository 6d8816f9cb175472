#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/pinned.hpp"
#include "event/facts.hpp"
#include "event/record.hpp"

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
  std::vector<Target> targets;
};

/// A step of the pipeline. It runs on the storage thread, and keeps no state of its own.
class Stage : Pinned {
 public:
  virtual ~Stage() = default;
  virtual void apply(Passage& passage) const = 0;
};

}  // namespace kite
