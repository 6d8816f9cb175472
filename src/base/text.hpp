#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kite {

std::string to_lower(std::string_view text);
std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

/// As JSON has it.
inline bool is_space(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

template <typename Names>
bool is_one_of(std::string_view text, const Names& names) {
  return std::find(names.begin(), names.end(), text) != names.end();
}

/// Digits only, and no more than fit.
std::optional<std::uint64_t> parse_unsigned(std::string_view text, int base = 10);

/// As `parse_unsigned`, and `_` may stand between digits: `1_000`.
std::optional<std::uint64_t> parse_count(std::string_view text);

/// A regular expression for `word` in any case: `[aA][bB]`. It has only letters, digits, `_-/`.
std::string any_case_pattern(std::string_view word);

/// `1 event`, `2 events`.
std::string plural(std::uint64_t count, std::string_view noun);

/// The candidate that `word` is most likely a mistyping of, if any is close.
std::optional<std::string> closest(std::string_view word,
                                   const std::vector<std::string>& candidates);

}  // namespace kite
