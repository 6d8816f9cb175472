#include "delivery/sink.hpp"

#include <stdexcept>

#include "json/build.hpp"

namespace kite {

std::string Delivery::line() const {
  if (!in_envelope) return event->line();
  return json::Object()
      .add("seq", seq)
      .add("attempt", attempt)
      .add("event", json::View(event->bytes()))
      .add("importance", name_of(importance))
      .add("reason", json::or_null(reason))
      .add("enrichment", json::View(enrichment))
      .text();
}

Check without_effect(std::vector<std::string> options) {
  return [options = std::move(options)](const Setting& sink, Diagnostics& diagnostics) {
    for (const std::string& name : options) {
      if (sink[name].given()) diagnostics.warn(sink[name], "it has no effect on this type of sink");
    }
  };
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): overrides keep the callback.
std::unique_ptr<Attempt> Sink::deliver_batch(std::span<const Delivery> /*batch*/, Done /*done*/) {
  throw std::logic_error("a sink with a batch window must implement deliver_batch");
}

}  // namespace kite
