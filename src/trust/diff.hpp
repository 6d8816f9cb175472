#pragma once

#include <string>

#include "engine/manifest.hpp"
#include "trust/change.hpp"

namespace kite::trust {

/// What `candidate` allows and forbids that `base` does not, by the authority that each option
/// declares. It covers the files that they name.
Report compare(const Manifest& base, const Manifest& candidate);

}  // namespace kite::trust
