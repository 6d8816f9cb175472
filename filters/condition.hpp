#pragma once

#include <functional>
#include <string>
#include <vector>

#include "event/facts.hpp"
#include "filters/need.hpp"
#include "manifest/option.hpp"

namespace kite {

/// One entry of a rule's `where`: a field, and a value or operators that must all hold for it.
class Condition {
 public:
  /// Throws an Error that says what is wrong with the entry.
  explicit Condition(const Setting& entry);

  bool holds(Facts& facts) const;
  /// For one that does not hold: what the event has, and what was wanted.
  std::string objection(Facts& facts) const;
  void add_needs(std::vector<Need>& needs) const;

 private:
  std::string name_;
  FieldPath path_;
  /// The entry's value, as JSON.
  std::string operators_;
  std::vector<std::function<bool(json::View)>> tests_;
};

Type where_type();

}  // namespace kite
