#pragma once

#include <string>

#include "manifest/option.hpp"

namespace kite {

/// Markdown with a table for `root` and for each object that it can hold.
std::string reference_page(const Type& root);

}  // namespace kite
