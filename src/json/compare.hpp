#pragma once

#include <compare>
#include <string>

#include "json/view.hpp"

namespace kite::json {

/// Compares two JSON numbers exactly, however many digits they have.
std::strong_ordering compare_numbers(View a, View b);

/// A text that two values share exactly when they are equal: layout, key order, escapes and the
/// spelling of numbers make no difference. It is for comparing, and is not itself JSON.
std::string identity(View value);

/// Compact JSON with its keys sorted and its strings spelled one way. Numbers keep their digits.
std::string canonical(View value);

}  // namespace kite::json
