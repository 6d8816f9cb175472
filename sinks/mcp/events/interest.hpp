#pragma once

#include <optional>
#include <string>

#include "sinks/mcp/journal.hpp"
#include "sinks/mcp/rpc.hpp"

/// What the three modes of the Events extension share. Each function that reads a request throws a
/// Refusal for a wrong one.
namespace kite::mcp {

/// The name that stands for events of every type.
inline constexpr std::string_view kAnyEvent = "kite.event";

/// What a subscription listens for: the `name` and `arguments` of a request.
class Interest {
 public:
  explicit Interest(json::View params);

  /// An entry of `events/list`.
  static json::Object describe(std::string_view name, const json::Array& modes);

  const std::string& name() const { return name_; }
  /// Canonical JSON.
  const std::string& arguments() const { return arguments_; }
  Feed::Search search(Position after, std::size_t max_count) const {
    return {.after = after, .takes = takes_, .max_count = max_count};
  }
  /// Without its cursor.
  json::Object occurrence(const Published& published) const;

 private:
  std::string name_;
  std::string arguments_;
  Feed::Filter takes_;
  bool includes_data_ = true;
};

/// Where a request asks to begin: its `cursor` and `maxAgeMs`.
struct Start {
  Start(json::View params, const Journal& journal, Instant now);

  /// Whether a search from here has begun later than the client asked.
  bool is_truncated(const Feed::Found& found) const { return is_foreign || found.after > after; }

  Position after;
  std::optional<Instant> since;
  /// The cursor is of another queue, or of a later state of this one.
  bool is_foreign = false;
};

/// An optional whole number.
std::optional<std::uint64_t> count_in(json::View params, std::string_view name,
                                      std::uint64_t min = 0);
/// The same, brought within bounds.
std::optional<Millis> millis_in(json::View params, std::string_view name, Millis min, Millis max);

Refusal invalid(std::string why);
Refusal exhausted(std::string_view limit, std::size_t max);

}  // namespace kite::mcp
