#pragma once

#include <deque>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "delivery/sink.hpp"
#include "lib/templates/prompt.hpp"
#include "sinks/mcp/journal.hpp"

namespace kite::mcp {

/// What lists show of an event. Its texts are cut to a fixed length.
struct Entry {
  Seq seq = 0;
  std::string id;
  std::string id_digest;
  std::string source;
  std::string type;
  std::optional<std::string> time;
  std::optional<std::string> summary;
  Instant received_at;
  Importance importance = Importance::normal;

  static Entry of(const Record& record);
};

/// The events that clients can see: the newest, or with `ack` the oldest that are unacknowledged.
/// Their positions are the journal's. With `ack` each offer has a new one instead, so that an event
/// whose time-out has passed, or that an earlier run left unacknowledged, is waited for again.
class Inbox : Pinned {
 public:
  struct Item {
    Entry entry;
    /// Absent if it has to be read from the queue.
    std::optional<Record> record;
    /// With `ack`.
    Done done;
    /// The uptime at which a tool first returned it.
    std::optional<Millis> shown_at;
    /// What a channel pushes, if the sink has a `prompt`.
    std::optional<std::string> prompt;
  };
  using Items = std::map<Position, Item>;
  using OnRecord = std::function<void(const std::optional<Record>&)>;

  struct Selected {
    std::vector<Position> positions;
    /// It has looked at all up to here.
    Position reached = 0;
  };
  using OnSelected = std::function<void(const Selected&)>;

  Inbox(const SinkContext& context, Journal& journal, std::size_t capacity, bool needs_ack,
        std::optional<Prompt> prompt, Task on_change);

  bool needs_ack() const { return needs_ack_; }
  SinkTraits traits() const;
  std::unique_ptr<Attempt> add(const Delivery& delivery, Done done);

  /// Whether what an earlier run left in the queue is here.
  bool is_loaded() const { return is_loaded_; }
  void when_loaded(Task task);

  const Items& items() const { return items_; }
  const Item* find(Seq seq) const;
  Position latest() const { return latest_; }
  /// What its positions count in.
  const std::string& series() const { return series_; }
  /// Events up to here were delivered in an earlier run.
  Position restored_through() const { return restored_through_; }
  /// Events up to here had to make room for newer ones.
  Position evicted_through() const { return evicted_through_; }
  /// Grows with every change.
  std::uint64_t revision() const { return revision_; }

  /// Reports nothing if the event is not visible, or the queue no longer has it.
  void read(Seq seq, OnRecord done);

  /// Adds the visible events that match, oldest first, until there are `limit`. An empty filter
  /// takes all. It may have to read from the queue, and then some may be gone by the end.
  void select(Selected so_far, const Feed::Filter& takes, std::size_t limit,
              const OnSelected& done);

  /// A tool has returned the event, so its time-out runs.
  void note_shown(Seq seq);

  /// Returns whether the event was waiting.
  bool acknowledge(Seq seq);
  /// Calls `done` once the lane has stored the acknowledgements so far, and handed over the events
  /// that it has room for.
  void settle(Task done);

 private:
  class Claim;
  struct Settling;

  Item item_of(const Record& record) const;
  void insert(Position position, Item item);
  void erase(Position position);
  Millis time_since_shown(Position position) const;
  void load();
  void restore();
  void finish_loading();
  void read_next();
  void make_trip(const std::shared_ptr<Settling>& settling);
  void end_settling(const std::shared_ptr<Settling>& settling);

  Loop& loop_;
  const SinkHost& host_;
  SinkStore& store_;
  Journal& journal_;
  std::string series_;
  std::size_t capacity_;
  bool needs_ack_;
  std::optional<Prompt> prompt_;
  Task on_change_;

  Items items_;
  std::unordered_map<Seq, Position> positions_;
  Position latest_ = 0;
  Position restored_through_ = 0;
  Position evicted_through_ = 0;
  std::uint64_t revision_ = 0;

  bool is_loaded_ = false;
  std::vector<Task> after_loading_;
  std::deque<std::pair<Seq, OnRecord>> reads_;
  std::list<std::shared_ptr<Settling>> settling_;
  Lifetime lifetime_;
};

}  // namespace kite::mcp
