#include "delivery/policy.hpp"

namespace kite {

Policy::Policy(const Setting& sink, const SinkTraits& traits)
    : max_attempts(static_cast<unsigned>(sink["retry"]["max_attempts"].count())),
      retry{sink["retry"]["initial_interval"].duration(), sink["retry"]["multiplier"].number(),
            sink["retry"]["max_interval"].duration()},
      timeout(sink["timeout"] ? sink["timeout"].duration() : traits.default_timeout),
      slots(traits.window.value_or(sink["concurrency"].count())),
      batch_window(traits.batch_window),
      sync_each_verdict(traits.sync_each_verdict),
      envelope(traits.needs_envelope) {
  // Someone who sets only a long first interval does not mean the default to cut it short.
  if (!sink["retry"]["max_interval"].given()) retry.max = std::max(retry.max, retry.initial);
}

Options lane_options() {
  const Type retry = types::object(
      "Retry",
      {{"max_attempts", types::count(1, 1'000'000), "Counting the first. Then a dead letter.", "5"},
       {"initial_interval", types::duration(Millis(0)), "The wait after the first failure.",
        R"("1s")"},
       {"multiplier", types::number(1, 1000), "How much longer each later wait is.", "4"},
       {"max_interval", types::duration(Millis(0)), "The longest wait.", R"("64s")"}});
  return {
      {"importance", types::importance(), "The lowest level delivered. Without it, every level."},
      {"retry", retry, "What follows a failed attempt.", "{}"},
      {"timeout", types::duration(),
       "For one attempt. Without it, 30s over HTTP and none elsewhere."},
      {"concurrency", types::count(1, 256), "Attempts at once. Above 1, order is not kept.", "1"},
  };
}

}  // namespace kite
