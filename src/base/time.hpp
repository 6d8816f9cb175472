#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace kite {

using Millis = std::chrono::milliseconds;
using Instant = std::chrono::time_point<std::chrono::system_clock, Millis>;

inline constexpr Millis kMaxDuration = std::chrono::hours(24 * 365 * 100);

Instant wall_time();

/// Reads `500ms`, `30s`, `1h30m`, `1.5h`, `7 days`. A bare number has no unit and is refused.
std::optional<Millis> parse_duration(std::string_view text);

/// A regular expression for what `parse_duration` reads, of any length.
std::string duration_pattern();

/// The exact spelling that `parse_duration` reads back: `1h30m`.
std::string format_duration(Millis duration);

/// The two largest units only, for people: `3h12m`.
std::string format_age(Millis duration);

/// RFC 3339 in UTC, with milliseconds.
std::string format_time(Instant instant);

/// `strftime` in the local time zone.
std::string format_local_time(Instant instant, const char* pattern);

}  // namespace kite
