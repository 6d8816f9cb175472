#include "engine/lanes.hpp"

#include <algorithm>

#include "filters/stages.hpp"
#include "manifest/secrets.hpp"
#include "queue/stored_feed.hpp"
#include "queue/stored_ledger.hpp"
#include "sinks/registry.hpp"
#include "sources/source.hpp"

namespace kite {

Lanes::Lanes(Loop& loop, queue::Storage& storage, const SourceContext& intake,
             OnOutcomes on_outcomes, Lane::Listener listener)
    : loop_(loop),
      storage_(storage),
      intake_(intake),
      on_outcomes_(std::move(on_outcomes)),
      listener_(std::move(listener)),
      context_{loop, compile_rule} {}

void Lanes::open(const NamedSetting& sink, SecretFiles& secrets) {
  const SecretFiles::Reading reading(secrets);
  Entry entry{{sink.fingerprint()},
              queue::stored_sink_store(storage_, sink.name),
              queue::stored_feed(storage_, sink.name)};
  entry.lane = std::make_unique<Lane>(
      sink.name, *sink.setting, context_, queue::stored_ledger(storage_, sink.name, on_outcomes_),
      [&](SinkHost& host) {
        return kind_of(sink_kinds(), *sink.setting)
            .open(*sink.setting,
                  {loop_, host, *entry.store, sink.name, *entry.feed, *intake_.gateway,
                   has_started_, intake_.stored_client_id, &intake_, intake_.queue_path});
      },
      listener_);
  entry.fingerprint.secrets = reading.texts();
  by_name_.emplace(entry.lane->name(), entry.lane.get());
  entries_.push_back(std::move(entry));
}

void Lanes::open_missing(const Manifest& manifest) {
  context_.secrets = secret_values(manifest_type(), manifest.file().root);
  std::exception_ptr first_failure;
  for (const NamedSetting& sink : manifest.sinks()) {
    try {
      if (named(sink.name) == nullptr) open(sink, manifest.secrets());
    } catch (const Error&) {
      if (!first_failure) first_failure = std::current_exception();
    }
  }
  has_started_ = true;
  if (first_failure) std::rethrow_exception(first_failure);
}

std::vector<Lane*> Lanes::outside(const Manifest& manifest) {
  std::vector<Lane*> lanes;
  for (const Entry& entry : entries_) {
    if (!manifest.has(manifest.sinks(), entry.fingerprint)) lanes.push_back(entry.lane.get());
  }
  return lanes;
}

void Lanes::close_outside(const Manifest& manifest) {
  for (const Lane* lane : outside(manifest)) by_name_.erase(lane->name());
  entries_.remove_if([this](const Entry& entry) { return named(entry.lane->name()) == nullptr; });
}

Lane* Lanes::named(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

std::vector<Lane*> Lanes::all() const {
  std::vector<Lane*> lanes;
  lanes.reserve(entries_.size());
  for (const Entry& entry : entries_) lanes.push_back(entry.lane.get());
  return lanes;
}

std::size_t Lanes::capacity() const {
  constexpr std::size_t kPlenty = 256;
  std::size_t total = 0;
  for (const Entry& entry : entries_) {
    const Policy& policy = entry.lane->policy();
    if (policy.batch_window || policy.gates->debounce || policy.gates->supersede ||
        policy.gates->approve) {
      // These only work if they see events together, or see past those that wait.
      total += kPlenty;
    } else if (!policy.is_pipelined) {
      total += policy.slots;
    }
  }
  return total > 0 ? total : kPlenty;
}

}  // namespace kite
