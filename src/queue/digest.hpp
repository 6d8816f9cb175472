#pragma once

#include <compare>
#include <cstdint>
#include <string_view>

namespace kite::queue {

/// 127 bits of a SHA-256, and in the sign of `high` what it is the digest of. Part of the format.
struct Digest {
  std::int64_t high = 0;
  std::int64_t low = 0;

  static Digest of_identity(std::string_view source, std::string_view id);
  /// `key` is what `Key::of` gives.
  static Digest of_dedup_key(std::string_view key);

  std::strong_ordering operator<=>(const Digest&) const = default;
};

/// Little-endian on every machine.
inline std::int64_t read_word(std::string_view bytes, std::size_t index) {
  std::uint64_t word = 0;
  for (std::size_t at = 0; at < 8; ++at) {
    word |= std::uint64_t{static_cast<unsigned char>(bytes[index * 8 + at])} << (8 * at);
  }
  return static_cast<std::int64_t>(word);
}

}  // namespace kite::queue
