#pragma once

#include <string>
#include <vector>

#include "event/record.hpp"

namespace kite {

/// A sink that an event is routed to.
struct Target {
  std::string sink;
  /// Why this sink does not get it after all, or empty.
  Reason filtered_by;

  Status first_status() const { return filtered_by.empty() ? Status::ready : Status::filtered; }
};

/// What the pipeline made of an event, which is what the queue stores.
struct Decision {
  Record record;
  /// Which rule stopped the event, or empty.
  Reason filtered_by;
  bool is_scored = false;
  std::vector<Target> targets;
};

}  // namespace kite
