#pragma once

#include <string>

#include "manifest/option.hpp"

namespace kite {

/// Reads JSON, with comments and trailing commas, as `type`. The result is only good for use if
/// `diagnostics` has no errors afterwards.
Setting read_settings(const std::string& text, const Type& type, Diagnostics& diagnostics);

}  // namespace kite
