#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipeline/stage.hpp"
#include "queue/queue.hpp"

/// An event's row, from its arrival until it is handed to the sinks.
namespace kite::queue {

/// The stored event with the same `source` and `id`.
std::optional<Seq> find_same(Queue& queue, const Event& event);

/// Whether such an event was stored lately, and had to give way.
bool was_evicted(Queue& queue, const Event& event);

/// Adds the row for a payload whose way through the pipeline is over, and one for each target.
Status add_concluded(Queue& queue, const Passage& passage, std::string_view origin);
/// Adds the row for a payload that waits for hooks.
void add_pending(Queue& queue, const Record& record, std::string_view origin);
/// Stores bytes that are no event, as a dead letter.
Seq add_invalid(Queue& queue, std::string_view bytes, std::string_view reason,
                std::string_view origin, Instant now);

/// Marks pending events as enriching, and returns them, oldest first. There may be more if either
/// limit is reached. Damaged ones have no `event`.
std::vector<Record> take_pending(Queue& queue, std::size_t max_count, std::size_t max_bytes);
/// Makes what was enriching pending again, for a start. Returns how many.
std::int64_t release_enriching(Queue& queue);
/// Ends the way of an event that waited for hooks.
Status conclude(Queue& queue, const Passage& passage, Instant now);
/// Makes a settled event pending. It goes through hooks, scoring and routes, but no filter.
void route_afresh(Queue& queue, Seq seq);
void set_aside(Queue& queue, Seq seq, std::string_view reason, Instant now);

/// Adds a line to the story that `kite queue show` tells.
void add_history(Queue& queue, Seq seq, Instant at, std::string_view text);

class StoredDedupMemory final : public DedupMemory {
 public:
  explicit StoredDedupMemory(Queue& queue) : queue_(queue) {}

  std::optional<Sighting> recall(const std::string& key) override;
  void remember(const std::string& key, Sighting sighting) override;
  void forget_before(Instant cutoff);

 private:
  Queue& queue_;
};

}  // namespace kite::queue
