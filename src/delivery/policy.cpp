#include "delivery/policy.hpp"

#include "json/compare.hpp"

namespace kite {
namespace {

Gates gates_of(const Setting& sink, bool is_serial, const LaneContext& context) {
  Gates gates{.events_per_pass = context.memory.page_events};
  if (const Setting& given = sink["supersede"]) {
    gates.supersede = {Key(given["key"].texts()),
                       given["end"] ? context.compile_rule(given["end"]) : nullptr};
    gates.fingerprint += "supersede" + json::identity(given.json());
  }
  if (const Setting& given = sink["approve"]) {
    gates.approve = {context.compile_rule(given["match"]), given["expires"].duration()};
    gates.fingerprint += "approve" + json::identity(given.json());
  }
  if (const Setting& given = sink["debounce"]) {
    gates.debounce = {
        Key(given["key"].texts()), given["quiet"].duration(),
        given["max_wait"] ? std::optional(given["max_wait"].duration()) : std::nullopt};
    gates.fingerprint += "debounce" + json::identity(given.json());
  }
  if (const Setting& given = sink["rate_limit"]) {
    gates.rate_limit = {Key(given["key"].texts()), static_cast<std::int64_t>(given["max"].count()),
                        given["per"].duration()};
    gates.fingerprint += "rate" + json::identity(given.json());
  }
  // One attempt at a time keeps every order, unless a rate limit lets events pass each other.
  if (const Setting& given = sink["order_by"]; given && (!is_serial || gates.rate_limit)) {
    // An event that only waits for its turn must not take up room in the rate limit.
    gates.order = {Key(given.texts()), gates.rate_limit ? 1 : context.memory.order_depth};
    gates.fingerprint += "order" + json::identity(given.json());
  }
  return gates;
}

Budget budget_of(const Setting& given) {
  const auto limit = [](const Setting& count) {
    return count ? std::optional(static_cast<std::int64_t>(count.count())) : std::nullopt;
  };
  return {limit(given["runs"]), given["usd"] ? Cost::nanos_of(given["usd"].number()) : std::nullopt,
          limit(given["tokens"]), given["per"].duration()};
}

}  // namespace

Backoff backoff_of(const Setting& retry) {
  Backoff backoff{retry["initial_interval"].duration(), retry["multiplier"].number(),
                  retry["max_interval"].duration()};
  // Someone who sets only a long first interval does not mean the default to cut it short.
  if (!retry["max_interval"].given()) backoff.max = std::max(backoff.max, backoff.initial);
  return backoff;
}

Policy::Policy(const Setting& sink, const SinkTraits& traits, const LaneContext& context)
    : max_attempts(static_cast<unsigned>(sink["retry"]["max_attempts"].count())),
      retry(backoff_of(sink["retry"])),
      timeout(sink["timeout"] ? sink["timeout"].duration() : traits.default_timeout),
      slots(traits.window.value_or(sink["concurrency"].count())),
      is_pipelined(traits.window.has_value()),
      batch_window(traits.batch_window),
      sync_each_verdict(traits.sync_each_verdict),
      waits_for_consumer(traits.waits_for_consumer || traits.cancel_at_stop),
      cancel_at_stop(traits.cancel_at_stop),
      envelope(traits.needs_envelope || sink["envelope"].flag()),
      keeps_output(sink["keep_output"].flag()) {
  if (sink["budget"]) budget = budget_of(sink["budget"]);
  for (const Setting& kind : sink["emit"].items()) emits.set(kind.choice<std::size_t>());
  if (sink["order_by"]) order_by.emplace(sink["order_by"].texts());
  gates = std::make_shared<const Gates>(gates_of(sink, slots == 1 && !batch_window, context));
}

}  // namespace kite
