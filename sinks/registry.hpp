#pragma once

#include <vector>

#include "delivery/sink.hpp"

namespace kite {

/// Every kind of sink that this kite has.
const std::vector<SinkKind>& sink_kinds();

StdioUse stdio_use_of(const Setting& sink);

}  // namespace kite
