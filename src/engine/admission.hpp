#pragma once

#include <list>
#include <vector>

#include "engine/incoming.hpp"
#include "queue/retention.hpp"
namespace kite {

using Batch = std::list<Incoming>;

struct AdmissionRules {
  std::shared_ptr<const Pipeline> pipeline;
  std::optional<std::int64_t> max_size;
  /// Intake has been stuck for a while, so dead letters give way even though others are waiting.
  bool is_overdue = false;
};

struct Admitted {
  /// For as many arrivals, from the first, as there was room for.
  std::vector<Receipt> receipts;
  /// Why the rest must wait.
  std::string blocked_by;
  std::vector<Seq> removed_dead_letters;
  std::size_t removed_for_disk = 0;
};

/// Stores arrivals and takes each as far through the pipeline as it can go without hooks. It runs
/// on the storage thread, in one transaction, so dedup never remembers an event that is not stored.
Admitted admit(queue::Queue& queue, const AdmissionRules& rules, Batch& batch, Instant now);

}  // namespace kite
