#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "event/facts.hpp"

namespace kite {

/// Something that an event must have for a rule to match, in a form that can be looked up: one of
/// a field's spellings is among `literals`, or has `pattern` in it.
struct Need {
  using Visit = std::function<void(std::string_view spelling)>;

  /// Needs with the same name read the same spellings.
  std::string field;
  std::function<void(Facts&, const Visit&)> read;
  std::vector<std::string> literals;
  /// For RE2; or empty.
  std::string pattern;
};

}  // namespace kite
