#include "json/scan.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace kite::json {
namespace {

class ContainerScan {
 public:
  explicit ContainerScan(std::string_view text) : text_(text) {}

  std::size_t length() {
    while (at_ < text_.size()) {
      if (!take_block()) take_bytes();
      if (depth_ == 0) return at_;
    }
    return text_.size();
  }

 private:
  static constexpr std::size_t kBlockBytes = 64;

  /// With the bit 0x20 set, a bracket becomes a brace.
  static constexpr char kBraceBit = 0x20;

  void take_bytes() {
    for (const std::size_t end = std::min(at_ + kBlockBytes, text_.size()); at_ < end;) {
      const char c = text_[at_++];
      if (c == '"') {
        in_string_ = !in_string_;
      } else if (in_string_) {
        at_ += c == '\\' ? 1 : 0;
      } else if ((c | kBraceBit) == '{') {
        ++depth_;
      } else if ((c | kBraceBit) == '}' && --depth_ == 0) {
        return;
      }
    }
  }

#ifdef __SSE2__
  /// A bit for each byte of the block that, with the bits of `also` set, is `wanted`.
  std::uint64_t places_of(char wanted, char also = 0) const {
    std::uint64_t places = 0;
#pragma GCC unroll 4
    for (std::size_t part = 0; part < kBlockBytes; part += 16) {
      const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(&text_[at_ + part]));
      const __m128i equal =
          _mm_cmpeq_epi8(_mm_or_si128(bytes, _mm_set1_epi8(also)), _mm_set1_epi8(wanted));
      places |= static_cast<std::uint64_t>(_mm_movemask_epi8(equal)) << part;
    }
    return places;
  }

  /// Returns false for a block that is short, or has an escape.
  bool take_block() {
    if (text_.size() - at_ < kBlockBytes || places_of('\\') != 0) return false;
    // Each bit becomes the parity of the quotes up to it.
    std::uint64_t quoted = places_of('"') ^ (in_string_ ? 1U : 0U);
#pragma GCC unroll 6
    for (unsigned shift = 1; shift < kBlockBytes; shift *= 2) quoted ^= quoted << shift;
    const std::uint64_t openers = places_of('{', kBraceBit);
    for (std::uint64_t rest = (openers | places_of('}', kBraceBit)) & ~quoted; rest != 0;
         rest &= rest - 1) {
      const auto place = static_cast<std::size_t>(std::countr_zero(rest));
      if ((openers >> place & 1U) != 0) {
        ++depth_;
      } else if (--depth_ == 0) {
        at_ += place + 1;
        return true;
      }
    }
    in_string_ = quoted >> (kBlockBytes - 1) != 0;
    at_ += kBlockBytes;
    return true;
  }
#else
  static bool take_block() { return false; }
#endif

  std::string_view text_;
  std::size_t at_ = 0;
  std::size_t depth_ = 0;
  bool in_string_ = false;
};

}  // namespace

std::size_t string_token_length(std::string_view text) {
  for (std::size_t quote = text.find('"', 1); quote != std::string_view::npos;
       quote = text.find('"', quote + 1)) {
    std::size_t backslashes = 0;
    while (text[quote - 1 - backslashes] == '\\') ++backslashes;
    if (backslashes % 2 == 0) return quote + 1;
  }
  return text.size();
}

std::size_t container_length(std::string_view text) { return ContainerScan(text).length(); }

}  // namespace kite::json
