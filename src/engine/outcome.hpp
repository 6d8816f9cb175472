#pragma once

#include <functional>
#include <span>

#include "event/record.hpp"

namespace kite {

using OnOutcomes = std::function<void(std::span<const Outcome>)>;

}  // namespace kite
