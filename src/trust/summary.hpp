#pragma once

#include <string>

#include "manifest/option.hpp"

namespace kite::trust {

/// What a reviewer reads of one change. Either side may be absent. It leaves out what may be a
/// secret: confidential values, unknown keys, and all of a URL but its scheme, host and port.
std::string summarize(const Type& type, const Setting& base, const Setting& candidate);

}  // namespace kite::trust
