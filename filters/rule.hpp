#pragma once

#include <optional>
#include <string>
#include <vector>

#include "filters/condition.hpp"
#include "filters/glob.hpp"

namespace kite {

/// Picks events. All that it names must match, so an empty or absent rule matches every event.
class Rule {
 public:
  explicit Rule(const Setting& setting);

  bool matches(Facts& facts) const;
  /// Some of what it asks of an event; the kinds that are usually the most telling come first.
  std::vector<Need> needs() const;

 private:
  std::optional<Glob> source_;
  std::optional<Glob> type_;
  std::optional<Glob> actor_;
  std::optional<Glob> ref_;
  std::vector<Condition> conditions_;
};

Type rule_type();

}  // namespace kite
