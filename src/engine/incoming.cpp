#include "engine/incoming.hpp"

namespace kite {

void Incoming::prepare(const std::shared_ptr<const Pipeline>& pipeline) {
  if (std::exchange(prepared_with, pipeline) == pipeline) return;
  try {
    if (!event && arrival.fault.empty())
      event = arrival.event ? std::move(arrival.event) : parse_event(arrival.bytes);
  } catch (const InvalidEvent& invalid) {
    arrival.fault = invalid.what();
  }
  if (!event) {
    // No rule can be tried on it, so any part of it may be one to redact.
    if (!pipeline->redaction) return;
    arrival.bytes = kRedacted;
    arrival.fault.resize(std::min(arrival.fault.size(), arrival.fault.find(", not ")));
    return;
  }
  std::string().swap(arrival.bytes);
  Passage& way = passage.emplace(Record{.event = event, .origin = arrival.origin},
                                 arrival.ignores_subscriptions ? Node::redact : Node::subscribe);
  halt = pipeline->run(way);
  event = way.record.event;
  if (halt != Pipeline::Halt::unsubscribed) entry = queue::Appender::Entry(way.facts);
  // What the rules looked up is of no more use, and is freed fastest by the thread that made it.
  way.facts = Facts(*event);
}

}  // namespace kite
