#pragma once

#include <array>
#include <map>
#include <string>

#include "event/record.hpp"
#include "queue/sqlite.hpp"

namespace kite::queue {

/// A number for each `Status`.
using StatusCounts = std::array<std::int64_t, kStatusNames.size()>;

inline std::int64_t count_of(const StatusCounts& counts, Status status) {
  return counts.at(static_cast<std::size_t>(status));
}

/// Keeps the table `counts` true. It sums up changes, and writes them once for each commit.
/// A trigger would nearly double the work of a statement, so only removals have one. An insert
/// calls `add`, and an update says `SET status = tally(sink, status, NEW)`, with an empty name for
/// events.
class Counts : Pinned {
 public:
  explicit Counts(Database& database);

  void add(std::string_view sink, Status status) {
    ++unsaved_for(sink).at(static_cast<std::size_t>(status));
  }
  void save();
  void discard() { unsaved_.clear(); }

 private:
  StatusCounts& unsaved_for(std::string_view sink);

  Database& database_;
  std::map<std::string, StatusCounts, std::less<>> unsaved_;
};

}  // namespace kite::queue
