#include "engine/lanes.hpp"

#include <algorithm>

#include "engine/stored_ledger.hpp"
#include "sinks/registry.hpp"

namespace kite {

Lanes::Lanes(Loop& loop, queue::Storage& storage, OnOutcomes on_outcomes, Lane::Listener listener)
    : loop_(loop),
      storage_(storage),
      on_outcomes_(std::move(on_outcomes)),
      listener_(std::move(listener)) {}

void Lanes::open_missing(const Manifest& manifest) {
  for (const NamedSetting& sink : manifest.sinks()) {
    Entry entry{sink.fingerprint(), sink_store(storage_, sink.name)};
    if (std::any_of(entries_.begin(), entries_.end(),
                    [&](const Entry& open) { return open.fingerprint == entry.fingerprint; })) {
      continue;
    }
    entry.lane = std::make_unique<Lane>(
        sink.name, *sink.setting, loop_, stored_ledger(storage_, sink.name, on_outcomes_),
        [&](SinkHost& host) {
          return kind_of(sink_kinds(), *sink.setting)
              .open(*sink.setting, {loop_, host, *entry.store, sink.name});
        },
        listener_);
    entries_.push_back(std::move(entry));
  }
}

std::vector<Lane*> Lanes::outside(const Manifest& manifest) {
  std::vector<Lane*> lanes;
  for (const Entry& entry : entries_) {
    if (!has_fingerprint(manifest.sinks(), entry.fingerprint)) lanes.push_back(entry.lane.get());
  }
  return lanes;
}

void Lanes::close_outside(const Manifest& manifest) {
  entries_.remove_if(
      [&](const Entry& entry) { return !has_fingerprint(manifest.sinks(), entry.fingerprint); });
}

void Lanes::close(const Lane& lane) {
  entries_.remove_if([&](const Entry& entry) { return entry.lane.get() == &lane; });
}

std::vector<Lane*> Lanes::all() const {
  std::vector<Lane*> lanes;
  lanes.reserve(entries_.size());
  for (const Entry& entry : entries_) lanes.push_back(entry.lane.get());
  return lanes;
}

}  // namespace kite
