#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "event/event.hpp"

namespace kite {

/// The way to one value: `data.commits[0].id`, `subject`, `$.data["a.b"]`.
class FieldPath {
 public:
  /// Throws an Error that says what is wrong with `text`.
  explicit FieldPath(std::string_view text);

  json::View find(const Event& event) const;
  json::View find(json::View root) const { return follow(root, 0); }

  FieldPath first_step() const {
    FieldPath first = *this;
    first.steps_.resize(1);
    return first;
  }

 private:
  json::View follow(json::View value, std::size_t first_step) const;

  std::vector<std::variant<std::string, std::size_t>> steps_;
};

}  // namespace kite
