#include "filters/glob.hpp"

#include "base/error.hpp"
#include "base/utf8.hpp"

namespace kite {
namespace {

constexpr std::size_t kMaxBraceDepth = 32;

/// Turns a glob into an RE2 expression.
class Translator {
 public:
  explicit Translator(std::string_view pattern) : rest_(pattern) {
    while (!rest_.empty()) step();
    if (brace_depth_ > 0) throw Error(R"(a "{{" is never closed; write \\{{ for the character)");
  }

  std::string expression;
  std::string prefix;
  bool is_literal = true;

 private:
  bool take(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  std::string_view take_character() {
    if (take("\\") && rest_.empty()) throw Error("the pattern ends in a lone backslash");
    const std::string_view character =
        rest_.substr(0, std::max<std::size_t>(character_length(rest_), 1));
    rest_.remove_prefix(character.size());
    return character;
  }

  static std::string escaped(std::string_view character) {
    if (character.size() > 1) return std::string(character);
    return fmt::format("\\x{:02x}", static_cast<unsigned char>(character.front()));
  }

  bool ends_segment(std::string_view text) const {
    return text.empty() || (brace_depth_ > 0 && (text.front() == ',' || text.front() == '}'));
  }

  void add_special(std::string_view piece, bool starts_segment = false) {
    expression += piece;
    is_literal = false;
    at_segment_start_ = starts_segment;
  }

  void step() {
    if (at_segment_start_ && take("**/")) {
      add_special("(?:.*/)?", true);
    } else if (at_segment_start_ && rest_.starts_with("**") && ends_segment(rest_.substr(2))) {
      take("**");
      add_special(".*");
    } else if (take("*")) {
      add_special("[^/]*");
    } else if (take("?")) {
      add_special("[^/]");
    } else if (take("[")) {
      add_special(character_class());
    } else if (take("{")) {
      if (brace_depth_ == kMaxBraceDepth) throw Error("braces nest deeper than {}", kMaxBraceDepth);
      brace_at_segment_start_.at(brace_depth_++) = at_segment_start_;
      add_special("(?:", at_segment_start_);
    } else if (brace_depth_ > 0 && take(",")) {
      add_special("|", brace_at_segment_start_.at(brace_depth_ - 1));
    } else if (brace_depth_ > 0 && take("}")) {
      --brace_depth_;
      add_special(")");
    } else {
      const std::string_view character = take_character();
      expression += escaped(character);
      if (is_literal) prefix += character;
      at_segment_start_ = character == "/";
    }
  }

  std::string character_class() {
    std::string members = take("!") || take("^") ? "[^/" : "[";
    do {
      if (rest_.empty()) throw Error(R"(a "[" is never closed; write \\[ for the character)");
      const std::string_view low = take_character();
      members += escaped(low);
      if (rest_.size() > 1 && !rest_.starts_with("-]") && take("-")) {
        const std::string_view high = take_character();
        if (high < low) throw Error("the range {}-{} runs backwards", low, high);
        members += "-" + escaped(high);
      }
    } while (!take("]"));
    return members + "]";
  }

  std::string_view rest_;
  std::size_t brace_depth_ = 0;
  std::array<bool, kMaxBraceDepth> brace_at_segment_start_{};
  bool at_segment_start_ = true;
};

}  // namespace

Glob::Glob(std::string_view pattern)
    : negated_(pattern.starts_with('!')), pattern_(pattern.substr(negated_ ? 1 : 0)) {
  Translator translated(pattern_);
  prefix_ = std::move(translated.prefix);
  if (!translated.is_literal) regex_.emplace("(?s)^(?:" + translated.expression + ")$");
}

bool Glob::fits(std::string_view value) const {
  if (value == pattern_) return true;
  return regex_ ? value.starts_with(prefix_) && regex_->found_in(value) : value == prefix_;
}

bool Glob::matches(std::initializer_list<std::string_view> spellings) const {
  for (const std::string_view value : spellings) {
    if (fits(value)) return !negated_;
  }
  return negated_;
}

Type glob_type() {
  return types::parsed_text("glob", [](const std::string& pattern) { const Glob glob(pattern); });
}

}  // namespace kite
