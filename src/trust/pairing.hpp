#pragma once

#include <vector>

#include "manifest/option.hpp"

namespace kite::trust {

/// An item of the base's list, and what it became in the candidate's. Either may be null.
struct Pair {
  const Setting* base;
  const Setting* candidate;
};

/// Pairs the items of two lists without names. In a sequence, pairs keep their order, and an item
/// that was edited in its place is paired with what it became.
std::vector<Pair> pair_items(const Type& list, const Setting& base, const Setting& candidate);

}  // namespace kite::trust
