#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <span>
#include "base/backoff.hpp"
#include "pipeline/dedup.hpp"
#include "pipeline/stage.hpp"

namespace kite {

/// The trace may be null.
using Matcher = std::function<bool(Facts&, Trace*)>;

/// The JSON object that a hook printed, or empty if it printed nothing. Throws an Error otherwise.
std::string printed_object(std::string_view output);

/// A command that enriches the events it matches.
struct Hook {
  /// `enrichment[0]`
  std::string name;
  /// Where it is in the manifest.
  std::size_t offset;
  Matcher matches;
  std::vector<std::string> arguments;
  Millis timeout;
  std::size_t concurrency;
  /// As `Command` has it.
  std::optional<std::vector<std::string>> inherited;
  /// Its stdin, less the newline.
  std::function<std::string(const Event&)> input = &Event::line;
  std::function<std::string(std::string_view output)> read_output = printed_object;
  unsigned max_attempts = 1;
  Backoff retry{};
};

/// The stages in their order. Hooks take time, so the way is in two halves with the hooks between.
struct Pipeline {
  using Stages = std::vector<std::unique_ptr<const Stage>>;

  /// Events outside every subscription are never stored.
  Matcher is_subscribed;
  /// What to ask of a relay so that it sends at least the subscribed events.
  std::vector<std::string> scopes;
  std::optional<Dedup> dedup;
  Stages before_hooks;
  std::vector<Hook> hooks;
  /// Routing is the last.
  Stages after_hooks;

  bool has_hook_for(Facts& facts) const {
    for (const Hook& hook : hooks) {
      if (hook.matches(facts, nullptr)) return true;
    }
    return false;
  }
};

/// Applies the stages until one filters the event.
inline void run_stages(std::span<const std::unique_ptr<const Stage>> stages, Passage& passage) {
  for (const auto& stage : stages) {
    if (passage.filtered_by.empty()) stage->apply(passage);
  }
}

}  // namespace kite
