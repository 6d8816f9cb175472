#pragma once

#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace kite::test {

/// Each target defines this. An exception that escapes it is a finding.
void fuzz(std::string_view input);

/// Ends the run, so that libFuzzer saves the input, unless the `property` holds.
inline void require(bool holds, const char* property) {
  if (holds) return;
  std::fprintf(stderr, "This does not hold: %s\n", property);
  std::abort();
}

/// Takes what is before the first `separator` from `rest`, and the separator too.
inline std::string_view take_until(std::string_view& rest, char separator) {
  const std::string_view taken = rest.substr(0, rest.find(separator));
  rest.remove_prefix(taken.size() + (taken.size() < rest.size() ? 1 : 0));
  return taken;
}

}  // namespace kite::test
