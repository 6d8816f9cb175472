#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "json/view.hpp"

/// The one way in which kite writes JSON. Any bytes may go in, and valid JSON comes out.
namespace kite::json {

/// A JSON string. Bytes that are not UTF-8 become U+FFFD.
std::string quote(std::string_view text);

class Object;
class Array;

/// The text of one JSON value.
class Value {
 public:
  Value() = default;
  Value(std::string_view text) : text_(quote(text)) {}
  Value(const std::string& text) : text_(quote(text)) {}
  Value(const char* text) : text_(quote(text)) {}
  template <std::same_as<bool> Bool>
  Value(Bool flag) : text_(flag ? "true" : "false") {}
  template <std::integral Integer>
  requires(!std::same_as<Integer, bool>) Value(Integer number) : text_(std::to_string(number)) {}
  Value(double number);
  /// Valid JSON, passed on less its white space. An absent value is null.
  Value(View view);
  Value(const Object& object);
  Value(const Array& array);
  Value(const std::vector<std::string>& texts);
  template <typename T>
  Value(const std::optional<T>& maybe) : Value(maybe ? Value(*maybe) : Value()) {}

  const std::string& text() const { return text_; }

 private:
  std::string text_ = "null";
};

class Object {
 public:
  Object& add(std::string_view key, const Value& value);
  std::string text() const { return "{" + members_ + "}"; }

 private:
  std::string members_;
};

class Array {
 public:
  Array& add(const Value& value);
  std::string text() const { return "[" + items_ + "]"; }

 private:
  std::string items_;
};

/// Null for an empty text.
inline Value or_null(const std::string& text) { return text.empty() ? Value() : Value(text); }

/// Valid JSON laid out with two spaces a level. Strings and numbers keep their bytes.
std::string indent(std::string_view text);

}  // namespace kite::json
