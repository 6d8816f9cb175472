#pragma once

#include <string>
#include <vector>

namespace kite {

struct Resolved {
  /// Numeric, in the order in which to try them.
  std::vector<std::string> addresses;
  std::string error;
};

/// Blocks. `localhost` is both loopback addresses, whatever the hosts file says.
Resolved resolve(const std::string& host);

}  // namespace kite
