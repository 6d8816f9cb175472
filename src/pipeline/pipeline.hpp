#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "pipeline/stage.hpp"

namespace kite {

using Matcher = std::function<bool(Facts&)>;

/// A command that enriches the events it matches.
struct Hook {
  /// `enrichment[0]`
  std::string name;
  Matcher matches;
  std::vector<std::string> arguments;
  Millis timeout;
  std::size_t concurrency;
};

/// The stages in their order. Hooks take time, so the way is in two halves with the hooks between.
struct Pipeline {
  using Stages = std::vector<std::unique_ptr<const Stage>>;

  /// Events outside every subscription are never stored.
  Matcher is_subscribed;
  /// What to ask of a relay so that it sends at least the subscribed events.
  std::vector<std::string> scopes;
  Stages before_hooks;
  std::vector<Hook> hooks;
  Stages after_hooks;
  /// How long dedup's sightings matter.
  Millis dedup_window{0};

  bool has_hook_for(Facts& facts) const {
    for (const Hook& hook : hooks) {
      if (hook.matches(facts)) return true;
    }
    return false;
  }
};

/// Applies the stages until one filters the event.
inline void run_stages(const Pipeline::Stages& stages, Passage& passage) {
  for (const auto& stage : stages) {
    if (passage.filtered_by.empty()) stage->apply(passage);
  }
}

}  // namespace kite
