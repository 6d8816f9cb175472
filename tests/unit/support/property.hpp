#pragma once

#include <cstdint>
#include <cstdlib>
#include <functional>
#include <initializer_list>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "tests/unit/support/doctest.hpp"

namespace kite::test {

using Texts = std::vector<std::string>;

/// Fixed, so that a run can be repeated. KITE_SEED picks other inputs.
inline std::uint64_t seed() {
  const char* text = std::getenv("KITE_SEED");
  return text == nullptr || *text == '\0' ? 1 : std::stoull(text);
}

/// It uses none of the standard distributions, whose results differ between libraries.
class Random {
 public:
  explicit Random(std::uint64_t start) : engine_(start) {}

  std::uint64_t bits() { return engine_(); }
  std::size_t below(std::size_t limit) { return bits() % limit; }
  int between(int low, int high) {
    return low + static_cast<int>(below(static_cast<std::size_t>(high - low) + 1));
  }
  bool one_in(std::size_t chances) { return below(chances) == 0; }

  std::string pick(std::initializer_list<const char*> texts) {
    return *(texts.begin() + below(texts.size()));
  }

  /// Up to `most` of `texts`, one after another.
  std::string several(std::size_t most, std::initializer_list<const char*> texts) {
    std::string joined;
    for (std::size_t left = below(most + 1); left > 0; --left) joined += pick(texts);
    return joined;
  }

  template <typename T>
  void shuffle(std::vector<T>& items) {
    for (std::size_t size = items.size(); size > 1; --size) {
      std::swap(items[size - 1], items[below(size)]);
    }
  }

  std::string bytes(std::size_t most) {
    std::string text(below(most + 1), '\0');
    for (char& c : text) c = static_cast<char>(bits());
    return text;
  }

  /// `text` cut anywhere, into pieces that may be empty.
  Texts pieces(const std::string& text) {
    const std::size_t longest = one_in(2) ? 3 : text.size();
    Texts all;
    for (std::size_t at = 0; at < text.size(); at += all.back().size()) {
      all.push_back(text.substr(at, below(longest + 1)));
    }
    return all;
  }

  /// `text` after one small accident.
  std::string mutated(std::string text) {
    const std::size_t at = below(text.size() + 1);
    const std::string piece =
        pick({"{", "}", "[", "]", ",",  ":", "\"", "\\",   "\\u",  "0",           "-",
              "+", ".", "e", " ", "\n", "/", "*",  "null", "\xC3", "\xED\xA0\x80"});
    switch (below(6)) {
      case 0: return text.erase(at);
      case 1: return text.erase(at, 1 + below(3));
      case 2: return text.insert(at, piece);
      case 3: return text.replace(at, 1, piece);
      case 4: return text.replace(at, 1, 1, static_cast<char>(bits()));
      default: return text.insert(at, text.substr(below(text.size() + 1), 8));
    }
  }

 private:
  std::mt19937_64 engine_;
};

/// Tries `property` on `rounds` inputs. It should use REQUIRE, so that one fault is shown once.
inline void for_all(int rounds, const std::function<void(Random&)>& property) {
  Random random(seed());
  for (int round = 0; round < rounds; ++round) {
    INFO("KITE_SEED=", seed(), ", round ", round);
    property(random);
  }
}

}  // namespace kite::test
