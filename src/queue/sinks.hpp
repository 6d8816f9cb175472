#pragma once

#include <optional>
#include <string>
#include <vector>

#include "queue/queue.hpp"

/// The queue's list of sinks, and what a change to it leaves behind.
namespace kite::queue {

struct SinkEntry {
  std::string name;
  std::string type;
};

/// One kind of sink cannot go on from the notes of another. So before `register_sinks`, this makes
/// what was begun or parked under another type wait as usual. Returns whether there was any.
bool release_retyped(Queue& queue, const std::vector<SinkEntry>& sinks);

/// Makes these the queue's sinks. Then call `orphan_page` until it returns nothing.
void register_sinks(Queue& queue, const std::vector<SinkEntry>& sinks);

struct Orphans {
  std::string sink;
  std::size_t count = 0;
  /// Those that now wait for no sink.
  std::vector<Seq> settled;
};

/// Makes dead letters of some of the events that wait for a sink that is gone.
std::optional<Orphans> orphan_page(Queue& queue, Instant now);

}  // namespace kite::queue
