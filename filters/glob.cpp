#include "filters/glob.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"

namespace kite {
namespace {

constexpr std::size_t kMaxBraceDepth = 32;
constexpr std::size_t kMaxExpandedPieces = 100'000;

/// One element of a glob, as RE2 writes it.
using Piece = std::string;
/// A glob without braces.
using Choice = std::vector<Piece>;

constexpr std::string_view kStar = "[^/]*";
constexpr std::string_view kSlash = "\\x2f";

/// Reads a glob into the plain globs that its braces stand for.
class Parser {
 public:
  explicit Parser(std::string_view pattern) : rest_(pattern) {}

  std::vector<Choice> sequence(std::size_t depth) {
    std::vector<Choice> choices(1);
    while (!rest_.empty() && (depth == 0 || (rest_.front() != ',' && rest_.front() != '}'))) {
      if (take("{")) {
        is_literal = false;
        choices = combine(choices, alternatives(depth + 1));
      } else {
        const Piece next = piece();
        spend(choices.size());
        for (Choice& choice : choices) choice.push_back(next);
      }
    }
    return choices;
  }

  std::string prefix;
  bool is_literal = true;

 private:
  bool take(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void spend(std::size_t pieces) {
    spent_ += pieces;
    if (spent_ > kMaxExpandedPieces) {
      throw Error("with its braces expanded, the pattern is longer than {} characters",
                  kMaxExpandedPieces);
    }
  }

  std::vector<Choice> alternatives(std::size_t depth) {
    if (depth > kMaxBraceDepth) throw Error("braces nest deeper than {}", kMaxBraceDepth);
    std::vector<Choice> all;
    do {
      for (Choice& choice : sequence(depth)) all.push_back(std::move(choice));
    } while (take(","));
    if (!take("}")) throw Error(R"(a "{{" is never closed; write \\{{ for the character)");
    return all;
  }

  std::vector<Choice> combine(const std::vector<Choice>& heads, const std::vector<Choice>& tails) {
    std::vector<Choice> all;
    for (const Choice& head : heads) {
      for (const Choice& tail : tails) {
        spend(head.size() + tail.size() + 1);
        all.push_back(head);
        all.back().insert(all.back().end(), tail.begin(), tail.end());
      }
    }
    return all;
  }

  std::string_view take_character() {
    if (take("\\") && rest_.empty()) throw Error("the pattern ends in a lone backslash");
    const std::string_view character =
        rest_.substr(0, std::max<std::size_t>(character_length(rest_), 1));
    rest_.remove_prefix(character.size());
    return character;
  }

  static Piece escaped(std::string_view character) {
    if (character.size() > 1) return std::string(character);
    return fmt::format("\\x{:02x}", static_cast<unsigned char>(character.front()));
  }

  Piece piece() {
    is_literal = is_literal && !contains("*?[", rest_.substr(0, 1));
    if (take("*")) return Piece(kStar);
    if (take("?")) return "[^/]";
    if (take("[")) return character_class();
    const std::string_view character = take_character();
    if (is_literal) prefix += character;
    return escaped(character);
  }

  Piece character_class() {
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
  std::size_t spent_ = 0;
};

std::string expression_of(const Choice& pieces) {
  const auto is = [&](std::size_t at, std::string_view piece) {
    return at < pieces.size() && pieces[at] == piece;
  };
  std::string expression;
  for (std::size_t at = 0; at < pieces.size(); ++at) {
    const bool starts_with_two_stars =
        (at == 0 || is(at - 1, kSlash)) && is(at, kStar) && is(at + 1, kStar);
    if (starts_with_two_stars && at + 2 == pieces.size()) return expression + ".*";
    if (starts_with_two_stars && is(at + 2, kSlash)) {
      expression += "(?:.*/)?";
      at += 2;
    } else {
      expression += pieces[at];
    }
  }
  return expression;
}

}  // namespace

Glob::Glob(std::string_view pattern)
    : negated_(pattern.starts_with('!')), pattern_(pattern.substr(negated_ ? 1 : 0)) {
  Parser parser(pattern_);
  std::vector<std::string> expressions;
  for (const Choice& choice : parser.sequence(0)) expressions.push_back(expression_of(choice));
  prefix_ = std::move(parser.prefix);
  if (!parser.is_literal) regex_.emplace("(?s)^(?:" + join(expressions, "|") + ")$");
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

void Glob::add_need(Need field, std::vector<Need>& needs) const {
  if (negated_) return;
  field.literals = {pattern_};
  if (regex_) {
    field.pattern = regex_->pattern();
  } else if (prefix_ != pattern_) {
    field.literals.push_back(prefix_);
  }
  needs.push_back(std::move(field));
}

Type glob_type() {
  return types::parsed_text("glob", [](const std::string& pattern) { const Glob glob(pattern); });
}

}  // namespace kite
