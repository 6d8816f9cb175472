#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/pinned.hpp"
#include "event/facts.hpp"
#include "event/record.hpp"
#include "pipeline/trace.hpp"

namespace kite {

/// How the reason begins for an event below a sink's threshold.
inline constexpr std::string_view kThresholdReason = "importance ";

/// A sink that an event is routed to.
struct Target {
  std::string sink;
  /// Why this sink does not get it after all, or empty.
  std::string filtered_by;
};

/// One event's way through the stages.
struct Passage {
  explicit Passage(Record stored)
      : record(std::move(stored)), facts(*record.event, record.origin) {}

  Record record;
  Facts facts;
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

/// A step of the pipeline. It keeps no state, and any thread may run it.
class Stage : Pinned {
 public:
  virtual ~Stage() = default;
  virtual void apply(Passage& passage) const = 0;
};

}  // namespace kite
