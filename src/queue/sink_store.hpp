#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/pinned.hpp"
#include "event/record.hpp"

namespace kite {

/// What a sink may read from the queue, and keep in it. Calls report back later, on the loop, and
/// not at all once the sink is destroyed.
class SinkStore : Pinned {
 public:
  virtual ~SinkStore() = default;

  /// The events delivered to this sink with a seq below `before`, newest first: as many as fit in
  /// one page, and none when there are no more.
  virtual void read_delivered(Seq before, std::size_t max_count,
                              std::function<void(std::vector<Record>)> done) = 0;

  /// Nothing if retention has removed it, or it is damaged.
  virtual void read(Seq seq, std::function<void(std::optional<Record>)> done) = 0;

  /// Adds a line to what `kite queue show` says of an event.
  virtual void add_history(Seq seq, std::string text) = 0;

  /// What the sink has noted of a session, such as an agent's id for it. It starts empty, and is
  /// forgotten once 100,000 later notes have been saved.
  virtual void read_session(std::string key, std::function<void(std::string)> done) = 0;
  /// `done` follows the synced commit.
  virtual void save_session(std::string key, std::string value, std::function<void()> done) = 0;

  /// How far an event's delivery has come, for a sink that does several things with one event. It
  /// outlives retries, restarts and replays, and goes with the event. It starts empty.
  virtual void read_progress(Seq seq, std::function<void(std::string)> done) = 0;
  /// `done` follows the synced commit.
  virtual void save_progress(Seq seq, std::string progress, std::function<void()> done) = 0;
};

}  // namespace kite
