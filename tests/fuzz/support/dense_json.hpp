#pragma once

#include <array>
#include <string>
#include <string_view>

namespace kite::test {

/// Makes a valid JSON array of any bytes, up to 64 KiB long and full of what trips a scanner that
/// works in blocks: runs of backslashes, escaped quotes and brackets in strings, at every offset.
/// Mutating JSON text seldom gets there, because most mutations break it.
class DenseJson {
 public:
  static std::string from(std::string_view recipe) {
    DenseJson json;
    for (const char step : recipe) {
      if (json.text_.size() < kMaxBytes) json.take(static_cast<unsigned char>(step));
    }
    json.end_string();
    while (!json.closers_.empty()) json.close();
    return std::move(json.text_);
  }

 private:
  static constexpr std::size_t kMaxBytes = 65'536;
  static constexpr std::size_t kMaxDepth = 80;
  static constexpr std::array<std::size_t, 16> kRuns{1, 1, 1,  1,  2,  2,  3,  5,
                                                     7, 8, 15, 16, 31, 32, 63, 129};
  /// Among them are characters whose bytes differ from a quote or a bracket in one bit only.
  static constexpr std::array<std::string_view, 10> kPieces{
      "a", "\\\\", "\\\"", "]", "}", "[", "{", ",:;=Y_y|", "\u0762\u06DC", "\\u005c"};
  static constexpr std::array<std::string_view, 4> kScalars{"0", "-1.5e3", "true", "null"};

  /// The low half of a step says what to write, and the high half how much.
  void take(unsigned char step) {
    const std::size_t what = step % 16U;
    const std::size_t variant = step / 16U;
    if (what < kPieces.size()) {
      if (!in_string_) begin_value("\"");
      in_string_ = true;
      for (std::size_t left = kRuns.at(variant); left > 0; --left) text_ += kPieces.at(what);
      return;
    }
    end_string();
    switch (what - kPieces.size()) {
      case 0: return open("[", ']');
      case 1: return open("{", '}');
      case 2: return closers_.size() > 1 ? close() : begin_value("[]");
      case 3: return begin_value(kScalars.at(variant % kScalars.size()));
      case 4: text_.append(kRuns.at(variant), " \n\t\r"[variant % 4]); return;
      default: return begin_value("\"\"");
    }
  }

  void begin_value(std::string_view start) {
    if (!is_first_) text_ += ',';
    is_first_ = false;
    // Most keys have no escape, since a scanner may take another path in a block that has one.
    if (closers_.back() == '}') text_ += text_.size() % 8 == 0 ? R"("}\"\\":)" : R"("k]":)";
    text_ += start;
  }

  void end_string() {
    if (in_string_) text_ += '"';
    in_string_ = false;
  }

  void open(std::string_view opener, char closer) {
    if (closers_.size() == kMaxDepth) return;
    begin_value(opener);
    closers_ += closer;
    is_first_ = true;
  }

  void close() {
    text_ += closers_.back();
    closers_.pop_back();
    is_first_ = false;
  }

  std::string text_ = "[";
  std::string closers_ = "]";
  bool is_first_ = true;
  bool in_string_ = false;
};

}  // namespace kite::test
