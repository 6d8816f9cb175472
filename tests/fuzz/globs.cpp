// The input is a pattern on the first line, and after it a value.
#include <algorithm>
#include <bitset>

#include "base/error.hpp"
#include "base/text.hpp"
#include "filters/glob.hpp"
#include "tests/fuzz/support/target.hpp"

namespace kite::test {
namespace {

constexpr std::size_t kMaxModelledBytes = 200;

/// One character of a pattern, or a class of them, or a star.
struct Token {
  std::bitset<128> takes;
  bool is_star = false;
  bool is_slash = false;
};

std::size_t take_character(std::string_view& rest) {
  if (rest.front() == '\\') rest.remove_prefix(1);
  const auto character = static_cast<unsigned char>(rest.front());
  rest.remove_prefix(1);
  return character;
}

std::bitset<128> take_class(std::string_view& rest) {
  const bool negated = rest.front() == '!' || rest.front() == '^';
  if (negated) rest.remove_prefix(1);
  std::bitset<128> members;
  do {
    const std::size_t low = take_character(rest);
    const bool is_range = rest.front() == '-' && rest[1] != ']';
    if (is_range) rest.remove_prefix(1);
    const std::size_t high = is_range ? take_character(rest) : low;
    for (std::size_t member = low; member <= high; ++member) members.set(member);
  } while (rest.front() != ']');
  rest.remove_prefix(1);
  return negated ? members.flip().reset('/') : members;
}

/// For a well-formed pattern in ASCII, without braces.
std::vector<Token> tokens_of(std::string_view rest) {
  std::vector<Token> tokens;
  while (!rest.empty()) {
    Token& token = tokens.emplace_back();
    const char first = rest.front();
    const std::size_t character = take_character(rest);
    if (first == '*' || first == '?') {
      token.takes.set().reset('/');
    } else if (first == '[') {
      token.takes = take_class(rest);
    } else {
      token.takes.set(character);
    }
    token.is_star = first == '*';
    token.is_slash = character == '/';
  }
  return tokens;
}

/// Follows which starts of the value the tokens so far can match, with no regular expression.
bool model_fits(std::string_view pattern, std::string_view value) {
  const std::vector<Token> tokens = tokens_of(pattern);
  std::bitset<kMaxModelledBytes + 1> reached = 1;
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    const Token& token = tokens[at];
    const bool opens_with_stars = (at == 0 || tokens[at - 1].is_slash) && token.is_star &&
                                  at + 1 < tokens.size() && tokens[at + 1].is_star;
    if (opens_with_stars && at + 2 == tokens.size()) return reached.any();
    const bool skips_folders = opens_with_stars && tokens[at + 2].is_slash;
    auto next = token.is_star ? reached : 0;
    bool has_begun = false;
    for (std::size_t i = 0; i < value.size(); ++i) {
      has_begun = has_begun || reached[i];
      const bool steps = skips_folders ? has_begun && value[i] == '/'
                                       : (token.is_star ? next : reached).test(i) &&
                                             token.takes[static_cast<unsigned char>(value[i])];
      if (steps) next.set(i + 1);
    }
    reached = next;
    if (skips_folders) at += 2;
  }
  return reached[value.size()];
}

bool can_model(std::string_view text) {
  return text.size() <= kMaxModelledBytes &&
         std::all_of(text.begin(), text.end(), [](unsigned char c) { return c < 0x80; });
}

void check_escaping(std::string_view value) {
  std::string pattern;
  for (const char c : value) {
    if (contains("\\*?[{!", {&c, 1})) pattern += '\\';
    pattern += c;
  }
  const Glob glob(pattern);
  require(glob.is_literal() && glob.matches({value}) && !glob.matches({std::string(value) + "x"}),
          "an escaped value matches itself and nothing longer");
}

}  // namespace

void fuzz(std::string_view input) {
  const std::string_view written = take_until(input, '\n');
  const std::string_view value = input;
  check_escaping(value);

  std::optional<Glob> glob;
  try {
    glob.emplace(written);
  } catch (const Error&) {
    return;
  }
  const std::string_view pattern = written.substr(written.starts_with('!') ? 1 : 0);
  const bool fits = glob->fits(value);
  require(glob->fits(pattern), "a pattern fits itself");
  require(glob->matches({value}) == (fits != written.starts_with('!')), "a leading ! negates");
  if (value == pattern) return;
  require(!fits || value.starts_with(glob->literal_prefix()), "what fits has the prefix");

  if (!can_model(pattern) || !can_model(value) || contains(pattern, "{")) return;
  require(fits == model_fits(pattern, value), "a glob agrees with the model");
  if (pattern.find_first_of(",}") != std::string_view::npos) return;
  const std::string braced = fmt::format("{{é,{{{},è}}}}", pattern);
  require(Glob(braced).fits(value) == fits, "braces fit what one of their choices fits");
}

}  // namespace kite::test
