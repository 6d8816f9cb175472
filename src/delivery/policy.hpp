#pragma once

#include <optional>

#include "base/backoff.hpp"
#include "delivery/sink.hpp"

namespace kite {

/// How one lane delivers: the options that every sink has, completed by that sink's traits.
struct Policy {
  Policy(const Setting& sink, const SinkTraits& traits);

  unsigned max_attempts;
  Backoff retry;
  std::optional<Millis> timeout;
  /// Attempts under way at once, counting those that wait to be retried.
  std::size_t slots;
  std::optional<Millis> batch_window;
  bool sync_each_verdict;
  bool envelope;
};

/// The options that every sink has.
Options lane_options();

}  // namespace kite
