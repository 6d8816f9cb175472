#pragma once

#include "base/limits.hpp"
#include "json/build.hpp"
#include "queue/feed.hpp"

/// Rules, as clients give them.
namespace kite::mcp {

inline constexpr std::size_t kMaxRuleBytes = 8 * kKiB;

/// Empty for an absent rule. Throws an Error that names the key at fault.
Feed::Filter filter_of(json::View rule);

/// A rule's keys, as the `properties` of a JSON Schema.
json::Object rule_properties();

}  // namespace kite::mcp
