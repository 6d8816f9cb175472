#pragma once

#include "sources/source.hpp"

namespace kite {

/// Reads events from a file, or from stdin for `-`, and then finishes. Throws a UsageError if the
/// file cannot be opened.
std::unique_ptr<Source> open_file_source(const std::string& path, const SourceContext& context);

}  // namespace kite
