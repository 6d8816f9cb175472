#pragma once

#include <memory>
#include <optional>

#include "base/backoff.hpp"
#include "delivery/lane_context.hpp"
#include "delivery/sink.hpp"
#include "event/key.hpp"
#include "queue/budget.hpp"
#include "queue/gates.hpp"

namespace kite {

Backoff backoff_of(const Setting& retry);

/// How one lane delivers: the options that every sink has, completed by that sink's traits.
struct Policy {
  Policy(const Setting& sink, const SinkTraits& traits, const LaneContext& context);

  /// Order allows later events to go before one that found the sink unavailable.
  bool allows_passing() const { return slots > 1 && !is_pipelined && !batch_window; }

  unsigned max_attempts;
  Backoff retry;
  std::optional<Millis> timeout;
  /// Attempts under way at once, counting those that wait to be retried.
  std::size_t slots;
  /// The slots are a queue inside the sink, not attempts side by side.
  bool is_pipelined;
  std::optional<Millis> batch_window;
  bool sync_each_verdict;
  bool waits_for_consumer;
  bool cancel_at_stop;
  bool envelope;
  std::optional<Key> order_by;
  std::shared_ptr<const Gates> gates;
  std::optional<Budget> budget;
  ResultKinds emits;
  bool keeps_output;
};

}  // namespace kite
