#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/pinned.hpp"
#include "event/record.hpp"

namespace kite {

/// An event's place in a feed. Places are given in the order of delivery, which a replay or a hold
/// makes differ from that of seqs, and without gaps, so that a gap means that events were removed.
using Position = std::int64_t;

struct Publication {
  Position position = 0;
  /// 0 the first time that an event is published. Each replay of it has a higher number, by which
  /// a reader tells a new replay from one that is sent again because its ack was lost.
  std::int64_t replay = 0;
};

struct Published {
  Publication publication;
  Record record;
};

/// One who reads a feed.
struct Reader {
  std::string name;
  /// The id of the key that it belongs to.
  std::string key;
  /// What it has acknowledged.
  Position position = 0;
  bool is_connected = false;
  Instant last_contact;
  /// How many events have been published since, whether or not they are meant for it.
  std::int64_t behind = 0;
};

struct ReaderChange {
  enum class Kind { rewind, forget, give };

  Kind kind;
  /// It is left alone if it has gone to another key meanwhile.
  Reader reader;
  Instant since;
  std::string new_key;
};

/// A sink's list of the events that it has taken, with a cursor for each of its readers. It points
/// at the queue's events, and so is subject to retention. Calls report back as a SinkStore's do.
class Feed : Pinned {
 public:
  struct Joined {
    Position cursor;
    Position last;
    /// The reader belongs to another key, and nothing else here counts.
    bool is_foreign = false;
    /// After a rewind, the events up to this position are replays, with this number.
    Publication rewound;
  };
  /// Any thread may call it.
  using Filter = std::function<bool(const Record&)>;

  struct Search {
    Position after = 0;
    /// What was published earlier counts as removed.
    std::optional<Instant> since;
    /// May be empty, for all.
    Filter takes;
    std::size_t max_count = 0;
  };
  /// It ends at a gap, and after a few megabytes, so there may be more though it is empty.
  struct Found {
    /// Where it really starts: past `after` if events were removed.
    Position after = 0;
    std::vector<Published> events;
    Position reached = 0;
    /// The feed's.
    Position last = 0;
  };

  virtual ~Feed() = default;

  /// The position is 0 for an event that was already published before a crash.
  virtual void publish(std::vector<Seq> seqs,
                       std::function<void(std::vector<Publication>)> done) = 0;

  /// Oldest first. The event that passes `max_bytes` is the last.
  virtual void read_after(Position after, std::size_t max_bytes,
                          std::function<void(std::vector<Published>)> done) = 0;
  virtual void search(Search search, std::function<void(Found)> done) = 0;
  /// Newest first. It gives up after passing over 10,000 events.
  virtual void read_newest(std::size_t max_count, std::size_t max_bytes, Filter takes,
                           std::function<void(std::vector<Published>)> done) = 0;
  virtual void count_since(Instant time, std::function<void(std::int64_t)> done) = 0;

  /// Finds a reader's cursor, or makes and syncs one. A reader without a name has none stored.
  virtual void join(std::optional<std::string> reader, std::string key, bool from_oldest,
                    std::function<void(Joined)> done) = 0;
  virtual void save_readers(std::map<std::string, Reader> readers, std::function<void()> done) = 0;
  /// For a sink that opens.
  virtual void disconnect_readers() = 0;

  /// The one with that name; or without one, those that were heard from last.
  virtual void list_readers(std::optional<std::string> name,
                            std::function<void(std::vector<Reader>)> done) = 0;
  /// `done` hears by how many events a rewind has moved it.
  virtual void change_reader(ReaderChange change, std::function<void(std::int64_t)> done) = 0;
};

}  // namespace kite
