#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "queue/digest.hpp"

namespace kite::queue {

/// A Bloom filter that keeps a digest's bits in one word, so that asking costs one cache miss.
class DigestFilter {
 public:
  /// With this many digests the largest filter is wrong too often to be worth its making.
  static constexpr std::size_t kMaxDigests = 131'072;

  explicit DigestFilter(std::size_t capacity)
      : words_(std::min(std::bit_ceil(capacity / kDigestsPerWord + 1), kMaxWords)),
        room_(capacity) {}

  void add(std::int64_t low) {
    words_[place_of(low)] |= bits_of(low);
    room_ -= room_ > 0 ? 1 : 0;
  }
  bool may_hold(std::int64_t low) const {
    return (words_[place_of(low)] & bits_of(low)) == bits_of(low);
  }
  bool is_full() const { return room_ == 0; }

 private:
  static constexpr std::size_t kDigestsPerWord = 6;
  static constexpr std::size_t kMaxWords = 4096;

  std::size_t place_of(std::int64_t low) const {
    return (static_cast<std::uint64_t>(low) >> 32U) & (words_.size() - 1);
  }

  static std::uint64_t bits_of(std::int64_t low) {
    std::uint64_t bits = 0;
    for (unsigned shift = 0; shift < 24; shift += 6) {
      bits |= std::uint64_t{1} << ((static_cast<std::uint64_t>(low) >> shift) & 63U);
    }
    return bits;
  }

  std::vector<std::uint64_t> words_;
  std::size_t room_;
};

}  // namespace kite::queue
