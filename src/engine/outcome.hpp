#pragma once

#include <functional>
#include <span>

#include "event/record.hpp"

namespace kite {

/// An event's status after a commit that concerned it.
struct Outcome {
  Seq seq;
  Status status;
};

using OnOutcomes = std::function<void(std::span<const Outcome>)>;

}  // namespace kite
