#pragma once

#include <string>

#include "manifest/option.hpp"

namespace kite {

/// A JSON Schema (draft 7) for what `root` declares. It refuses unknown keys even where kite only
/// warns of them, and knows nothing of a declaration's own checks.
std::string json_schema(const Type& root);

}  // namespace kite
