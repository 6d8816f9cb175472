#pragma once

#include <iconv.h>

#include <optional>
#include <string>

#include "tests/unit/support/property.hpp"

/// Unicode by the C library's iconv, so that kite's own code is never its own judge.
namespace kite::test {

/// Nothing if `text` is not well formed.
inline std::optional<std::string> recode(std::string text, const char* from, const char* to) {
  iconv_t converter = iconv_open(to, from);
  std::string result(text.size() * 4, '\0');
  char* in = text.data();
  char* out = result.data();
  std::size_t in_left = text.size();
  std::size_t out_left = result.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left > 0) return std::nullopt;
  return result.substr(0, result.size() - out_left);
}

inline std::optional<std::string> utf16be(const std::string& text) {
  // The C library unloads an encoding that is not in use, and loading it is slow.
  [[maybe_unused]] static iconv_t kept_loaded = iconv_open("UTF-16BE", "UTF-8");
  return recode(text, "UTF-8", "UTF-16BE");
}

inline bool is_utf8(const std::string& text) { return utf16be(text).has_value(); }

/// One character in UTF-8, often from the edge of a range.
inline std::string any_character(Random& random) {
  if (random.one_in(2)) return {static_cast<char>(random.below(0x80))};
  if (random.one_in(2)) return random.pick({"\"", "\\", "/", "*", "#", "{", "}", "[", "]", ","});
  return random.pick({"\xC2\x80", "\xC2\x9B", "\u00A0", "é", "\u07FF", "\u0800", "€", "\uD7FF",
                      "\uE000", "\uFFFF", "\U00010000", "\U0001F600", "\U0010FFFF"});
}

inline std::string any_text(Random& random, std::size_t most_characters) {
  std::string text;
  for (auto left = random.below(most_characters + 1); left > 0; --left) {
    text += any_character(random);
  }
  return text;
}

/// Text with stray bytes in it.
inline std::string any_bytes(Random& random) {
  std::string bytes = any_text(random, 4);
  bytes += random.several(4, {"\x80", "\x8F", "\x90", "\x9F", "\xA0", "\xBF", "\xC0", "\xC1",
                              "\xC2", "\xE0", "\xED", "\xF0", "\xF4", "\xF5", "\xFF"});
  bytes += random.bytes(2);
  return bytes + any_text(random, 2);
}

}  // namespace kite::test
