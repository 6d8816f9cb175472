#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace re2 {
class RE2;
}

namespace kite {

/// An RE2 expression, which takes linear time on any input. Any thread may use it.
class Regex {
 public:
  /// Throws an Error that says what is wrong with `pattern`.
  explicit Regex(const std::string& pattern);

  bool found_in(std::string_view text) const;

 private:
  std::shared_ptr<const re2::RE2> compiled_;
};

}  // namespace kite
