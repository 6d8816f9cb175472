#pragma once

#include <optional>
#include <string>
#include <vector>

#include "json/build.hpp"
#include "sinks/mcp/inbox.hpp"

/// Events as clients see them.
namespace kite::mcp {

json::Object summary_of(const Entry& entry);

struct ListQuery {
  std::string source;
  std::string type;
  Importance lowest = Importance::low;
  std::size_t limit = 20;
  /// Only these, if there is a list. It is sorted.
  const std::vector<Position>* among = nullptr;
};

/// Newest first. They are good until the inbox changes.
std::vector<const Entry*> matches_of(const Inbox& inbox, const ListQuery& query);
/// `{count, events}`.
json::Object list_of(const std::vector<const Entry*>& entries);

struct Selection {
  /// Without it, the data and the enrichment.
  std::optional<std::string> path;
  /// Asks for a slice of the JSON text, from this byte on.
  std::optional<std::size_t> offset;
};

/// Throws an Error if nothing is at the path, or too much; that error says what to ask for.
json::Object details_of(const Record& record, const Selection& selection);

}  // namespace kite::mcp
