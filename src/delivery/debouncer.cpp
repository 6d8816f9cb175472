#include "delivery/debouncer.hpp"

#include <algorithm>

namespace kite {

Debouncer::Held Debouncer::hold(const std::string& key, Seq seq, Instant arrived_at,
                                std::optional<Instant> burst_since) {
  Held held{burst_since.value_or(arrived_at)};
  if (const auto earlier = bursts_.find(key); earlier != bursts_.end()) {
    held = {earlier->second.since, earlier->second.newest};
    by_due_.erase({earlier->second.due, key});
  }
  Instant due = arrived_at + quiet_;
  if (max_wait_) due = std::min(due, held.burst_since + *max_wait_);
  bursts_[key] = {seq, held.burst_since, due};
  by_due_.emplace(due, key);
  return held;
}

std::vector<Seq> Debouncer::release_until(Instant time) {
  std::vector<Seq> released;
  for (; !by_due_.empty() && by_due_.begin()->first <= time; by_due_.erase(by_due_.begin())) {
    released.push_back(bursts_.extract(by_due_.begin()->second).mapped().newest);
  }
  return released;
}

std::optional<Instant> Debouncer::next_due() const {
  if (by_due_.empty()) return std::nullopt;
  return by_due_.begin()->first;
}

}  // namespace kite
