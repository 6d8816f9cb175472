#pragma once

#include <optional>
#include <string>
#include <vector>

#include "event/facts.hpp"
#include "event/field_path.hpp"

namespace kite {

/// The fields by which events count as the same: for dedup, order, debounce and rate limits.
class Key {
 public:
  /// Throws an Error if a field is a malformed path.
  explicit Key(const std::vector<std::string>& fields);

  /// A 16-byte digest, or nothing if the event lacks a field: it then shares its key with no other.
  std::optional<std::string> of(Facts& facts) const;

 private:
  struct Field {
    std::string quoted_name;
    /// The first of these that has a value counts. There are none for `type`.
    std::vector<FieldPath> places;
  };

  std::vector<Field> fields_;
};

}  // namespace kite
