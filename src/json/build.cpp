#include "json/build.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/utf8.hpp"
#include "json/check.hpp"
#include "json/scan.hpp"

namespace kite::json {

std::string quote(std::string_view text) {
  std::string quoted;
  quoted.reserve(text.size() + 2);
  quoted += '"';
  for (;;) {
    const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
    const auto plain =
        static_cast<std::size_t>(std::ranges::find_if_not(text, is_plain) - text.begin());
    quoted += text.substr(0, plain);
    text.remove_prefix(plain);
    if (text.empty()) break;
    const std::size_t length = character_length(text);
    const char c = text.front();
    if (length == 0) {
      quoted += kReplacementCharacter;
    } else if (c == '"' || c == '\\') {
      quoted += {'\\', c};
    } else if (c >= '\b' && c <= '\r' && c != '\v') {
      quoted += {'\\', "btnvfr"[c - '\b']};
    } else if (length == 1 && (c < ' ' || c == '\x7F')) {
      quoted += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      quoted += text.substr(0, length);
    }
    text.remove_prefix(length == 0 ? 1 : length);
  }
  quoted += '"';
  return quoted;
}

Value::Value(double number) {
  if (std::isfinite(number)) text_ = fmt::format("{}", number);
}

Value::Value(View view) {
  if (view.has_value()) text_ = minify(view.raw());
}

Value::Value(const Object& object) : text_(object.text()) {}
Value::Value(const Array& array) : text_(array.text()) {}

Value::Value(const std::vector<std::string>& texts) {
  Array array;
  for (const std::string& text : texts) array.add(text);
  text_ = array.text();
}

Object& Object::add(std::string_view key, const Value& value) {
  if (!members_.empty()) members_ += ',';
  members_ += quote(key);
  members_ += ':';
  members_ += value.text();
  return *this;
}

Array& Array::add(const Value& value) {
  if (!items_.empty()) items_ += ',';
  items_ += value.text();
  return *this;
}

std::string indent(std::string_view text) {
  const std::string compact = minify(text);
  std::string laid_out;
  std::size_t depth = 0;
  const auto new_line = [&] { laid_out.append(1, '\n').append(2 * depth, ' '); };
  for (std::string_view rest = compact; !rest.empty();) {
    const bool is_empty_container = rest.starts_with("{}") || rest.starts_with("[]");
    const std::string_view token = rest.substr(0, rest.front() == '"'  ? string_token_length(rest)
                                                  : is_empty_container ? 2
                                                                       : 1);
    rest.remove_prefix(token.size());
    if (token == "}" || token == "]") {
      --depth;
      new_line();
    }
    laid_out += token;
    if (token == "{" || token == "[") ++depth;
    if (token == "{" || token == "[" || token == ",") new_line();
    if (token == ":") laid_out += ' ';
  }
  return laid_out;
}

}  // namespace kite::json
