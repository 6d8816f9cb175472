#include "json/view.hpp"

#include <array>

#include "base/text.hpp"
#include "base/utf8.hpp"
#include "json/scan.hpp"

namespace kite::json {
namespace {

std::size_t value_length(std::string_view text) {
  if (text.empty()) return 0;
  if (text.front() == '"') return string_token_length(text);
  if (text.front() == '{' || text.front() == '[') return container_length(text);
  std::size_t at = 0;
  while (at < text.size() && text[at] != ',' && text[at] != '}' && text[at] != ']' &&
         !is_space(text[at])) {
    ++at;
  }
  return at;
}

/// Takes the next value from `rest`, skipping the `separator` before it.
View take_value(std::string_view& rest, char separator) {
  while (!rest.empty() && (is_space(rest.front()) || rest.front() == separator)) {
    rest.remove_prefix(1);
  }
  const std::string_view value = rest.substr(0, value_length(rest));
  rest.remove_prefix(value.size());
  return View(value);
}

/// The UTF-16 unit of the `\uXXXX` that `text` starts with.
std::optional<char32_t> escaped_unit(std::string_view text) {
  if (text.size() < 6 || !text.starts_with("\\u")) return std::nullopt;
  const auto unit = parse_unsigned(text.substr(2, 4), 16);
  if (!unit) return std::nullopt;
  return static_cast<char32_t>(*unit);
}

char unescape(char letter) {
  switch (letter) {
    case 'b': return '\b';
    case 'f': return '\f';
    case 'n': return '\n';
    case 'r': return '\r';
    case 't': return '\t';
    default: return letter;
  }
}

std::string decode(std::string_view inside) {
  std::string text;
  for (;;) {
    const std::size_t backslash = inside.find('\\');
    text += inside.substr(0, backslash);
    if (backslash == std::string_view::npos || backslash + 1 == inside.size()) return text;
    inside.remove_prefix(backslash);
    auto unit = escaped_unit(inside);
    if (!unit) {
      text += unescape(inside[1]);
      inside.remove_prefix(2);
      continue;
    }
    inside.remove_prefix(6);
    const auto next = escaped_unit(inside);
    if (next && is_high_surrogate(*unit) && is_low_surrogate(*next)) {
      unit = join_surrogates(*unit, *next);
      inside.remove_prefix(6);
    }
    append_utf8(text, *unit);
  }
}

std::string_view between_quotes(std::string_view token) {
  return token.size() < 2 ? std::string_view() : token.substr(1, token.size() - 2);
}

}  // namespace

std::string_view describe(Kind kind) {
  constexpr std::array<std::string_view, 7> kNames{
      "nothing", "null", "true or false", "a number", "a string", "a list", "an object"};
  return kNames.at(static_cast<std::size_t>(kind));
}

View View::operator[](std::string_view key) const {
  View found;
  for (const Child& member : members()) {
    if (member.key.equals(key)) found = member.value;
  }
  return found;
}

View View::at(std::size_t index) const {
  for (const Child& item : items()) {
    if (index-- == 0) return item.value;
  }
  return {};
}

Children View::members() const {
  return is(Kind::object) ? Children(text_.substr(1), true) : Children();
}

Children View::items() const {
  return is(Kind::array) ? Children(text_.substr(1), false) : Children();
}

std::optional<std::string> View::string() const {
  if (!is(Kind::string)) return std::nullopt;
  return decode(between_quotes(text_));
}

bool View::spells(std::string_view text) const {
  const std::string_view inside = between_quotes(text_);
  return inside.find('\\') == std::string_view::npos ? inside == text : decode(inside) == text;
}

std::optional<std::uint64_t> View::unsigned_integer() const {
  return parse_unsigned(is(Kind::string) ? between_quotes(text_) : text_);
}

Index::Index(View value) : value_(value) {
  members_.reserve(value.is(Kind::object) ? 16 : 0);
  for (const Child& member : value.members()) {
    if (members_.size() == kMaxMembers) {
      members_.clear();
      return;
    }
    members_.push_back(member);
  }
}

View Index::operator[](std::string_view key) const {
  for (auto at = members_.rbegin(); at != members_.rend(); ++at) {
    if (at->key.equals(key)) return at->value;
  }
  return members_.empty() ? value_[key] : View();
}

Children::Children(std::string_view inside, bool keyed) : rest_(inside), keyed_(keyed) { ++*this; }

Children& Children::operator++() {
  if (keyed_) {
    current_.key = take_value(rest_, ',');
    current_.value = current_.key.is(Kind::string) ? take_value(rest_, ':') : View();
  } else {
    current_.value = take_value(rest_, ',');
  }
  return *this;
}

}  // namespace kite::json
