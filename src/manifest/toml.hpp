#pragma once

#include <string>

#include "manifest/document.hpp"

namespace kite {

/// Dates and times become strings. Throws a DocumentError.
Document parse_toml(const std::string& file_name, std::string text);

}  // namespace kite
