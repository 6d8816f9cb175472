#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "filters/regex.hpp"
#include "filters/rule.hpp"
#include "pipeline/stage.hpp"

namespace kite {

/// A list of rules in which the first match counts. A long one is indexed by one need of each rule,
/// so that an event is only tried against the rules that it might match.
class RuleSet {
 public:
  /// Each item of `list` is a rule, or has one under `key`.
  explicit RuleSet(const Setting& list, std::string_view key = {});

  bool empty() const { return rules_.empty(); }

  /// The place in the list of the first rule that matches, and that `accepts` takes, if given. With
  /// a trace every rule up to it is tried.
  std::optional<std::size_t> first_match(
      Passage& passage, const std::function<bool(std::size_t)>& accepts = nullptr) const;

 private:
  using Places = std::vector<std::size_t>;

  struct Field {
    std::function<void(Facts&, const Need::Visit&)> read;
    std::unordered_map<std::string, Places> by_literal;
    std::size_t longest_literal = 0;
    std::vector<std::string> patterns;
    /// The rule of each pattern.
    Places by_pattern;
    std::optional<RegexSet> matcher;
  };

  void build_index();
  Places candidates(Facts& facts) const;

  std::vector<Rule> rules_;
  std::map<std::string, Field> fields_;
  Places always_tried_;
};

}  // namespace kite
