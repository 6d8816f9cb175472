#include "engine/incoming.hpp"

#include "queue/payloads.hpp"

namespace kite {

void Incoming::prepare(const std::shared_ptr<const Pipeline>& pipeline) {
  if (prepared_with == pipeline || !arrival.fault.empty()) return;
  prepared_with = pipeline;
  if (!event) {
    try {
      event = parse_event(arrival.bytes);
    } catch (const InvalidEvent& invalid) {
      arrival.fault = invalid.what();
      return;
    }
    std::string().swap(arrival.bytes);
    identity = queue::Digest::of_identity(event->source(), event->id());
  }
  Passage& way = passage.emplace(Record{.event = event, .origin = arrival.origin});
  if (!arrival.ignores_subscriptions && !pipeline->is_subscribed(way.facts, nullptr)) {
    passage.reset();
    return;
  }
  if (compressed.empty()) compressed = queue::compress_payload(event->bytes());
  dedup_key = pipeline->dedup ? pipeline->dedup->key.of(way.facts) : std::nullopt;
  run_stages(pipeline->before_hooks, way);
  waits_for_hooks = way.filtered_by.empty() && pipeline->has_hook_for(way.facts);
  if (!waits_for_hooks) run_stages(pipeline->after_hooks, way);
  // What the rules looked up is of no more use, and is freed fastest by the thread that made it.
  way.facts = Facts(*event);
}

}  // namespace kite
