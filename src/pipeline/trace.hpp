#pragma once

#include <string>
#include <vector>

namespace kite {

/// A rule that was tried on an event.
struct Step {
  /// `filters.drop[0]`
  std::string rule;
  /// Where it is in the manifest.
  std::size_t offset;
  bool matched;
  /// Why it did not match, or what it did.
  std::string detail;
};

/// Kept only for `kite explain` and `kite test`.
using Trace = std::vector<Step>;

}  // namespace kite
