#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "filters/need.hpp"
#include "filters/regex.hpp"
#include "manifest/option.hpp"

namespace kite {

/// `*` and `?` stop at `/`, `**` as a whole segment crosses it; `[a-z]`, `[!a]`, `{a,b}`; `\`
/// escapes; a leading `!` negates. A pattern also matches a value that is equal to it.
class Glob {
 public:
  /// Throws an Error that says what is wrong with `pattern`.
  explicit Glob(std::string_view pattern);

  /// Whether any of the spellings of one value matches. Negation applies to that result.
  bool matches(std::initializer_list<std::string_view> spellings) const;
  /// Whether the pattern, less its `!`, fits `value`.
  bool fits(std::string_view value) const;

  std::string text() const { return (negated_ ? "!" : "") + pattern_; }
  bool negated() const { return negated_; }
  bool is_literal() const { return !regex_; }
  /// What a value starts with if it fits by the pattern's rules.
  const std::string& literal_prefix() const { return prefix_; }

  /// Adds to `needs` what a value must be for this to match, unless it is negated.
  void add_need(Need field, std::vector<Need>& needs) const;

 private:
  bool negated_;
  std::string pattern_;
  std::string prefix_;
  /// None when the prefix is the whole pattern.
  std::optional<Regex> regex_;
};

Type glob_type();

}  // namespace kite
