#pragma once

#include <optional>
#include <set>
#include <string>

#include "delivery/publisher.hpp"
#include "delivery/sink.hpp"
#include "queue/records.hpp"

namespace kite::mcp {

/// A position in some series of events, as clients hold it: `<series>-<position>`.
struct Cursor {
  static constexpr std::size_t kSeriesBytes = 4;

  static std::optional<Cursor> parse(std::string_view text);
  std::string text() const;

  std::string series;
  Position position = 0;
};

/// Every event that has reached the sink and that retention has kept, in the order in which they
/// came. It is the sink's feed, so it outlasts a restart.
class Journal : Pinned {
 public:
  Journal(const SinkContext& context, Task on_change);

  /// Finds the feed's end. An empty feed first gets the `count` newest delivered events, for the
  /// queue may be of a kite that kept none.
  void load(std::size_t count, Task done);
  /// The position is 0 if it was there already.
  void add(const Record& record, std::function<void(Position)> done);
  bool is_idle() const { return publisher_.is_idle(); }

  /// No search has found more, so no cursor that was given out lies beyond it.
  Position last() const { return last_; }
  const std::string& series() const { return series_; }
  std::string cursor_at(Position position) const { return Cursor{series_, position}.text(); }
  void search(Feed::Search search, std::function<void(const Feed::Found&)> done);

  /// Those that the sink has ever had.
  const std::set<std::string>& types() const { return types_; }

  /// What else the sink keeps in the queue, by kind and name. An empty value removes one.
  std::vector<std::string> notes(std::string_view kind) const;
  void save_note(
      std::string_view kind, std::string_view name, std::string value, Task done = [] {});

 private:
  void adopt_delivered(std::size_t count, std::vector<Seq> newest_first, Task done);
  void note_type(const std::string& type);

  Feed& feed_;
  SinkStore& store_;
  /// Null without a queue.
  queue::Records* records_;
  std::string notes_prefix_;
  std::string series_;
  Position last_ = 0;
  std::set<std::string> types_;
  Publisher publisher_;
  Lifetime lifetime_;
};

}  // namespace kite::mcp
