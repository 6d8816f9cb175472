#pragma once

#include <simdjson.h>

#include <algorithm>
#include <vector>

#include "json/compare.hpp"
#include "json/view.hpp"
#include "tests/fuzz/support/target.hpp"

/// What must hold of a json::View.
namespace kite::test {

/// A copy with nothing before or after it, so that ASan sees a read that strays by one byte.
class Fenced {
 public:
  explicit Fenced(std::string_view text) : bytes_(text.begin(), text.end()) {}
  std::string_view text() const { return {bytes_.data(), bytes_.size()}; }

 private:
  std::vector<char> bytes_;
};

inline bool is_same_span(json::View a, json::View b) {
  return a.raw().data() == b.raw().data() && a.raw().size() == b.raw().size();
}

inline json::Children children_of(json::View value) {
  return value.is(json::Kind::object) ? value.members() : value.items();
}

/// On any text, children lie inside their parent, one after another.
inline void check_bounds(json::View value, int levels = 8) {
  const char* reached = value.raw().data();
  for (const auto& [key, child] : children_of(value)) {
    require(child.raw().data() > reached && child.raw().end() <= value.raw().end(),
            "a child lies inside its parent, after the child before it");
    reached = &child.raw().back();
    if (const auto text = child.string()) {
      require(text->size() <= child.raw().size(), "decoding makes no string longer");
    }
    if (levels > 0) check_bounds(child, levels - 1);
  }
}

/// Reads valid JSON a byte at a time, and requires that a View finds every key and value at exactly
/// the same place.
class SpanCheck {
 public:
  static void run(std::string_view text) { SpanCheck(text).value(json::View(text)); }

 private:
  explicit SpanCheck(std::string_view text) : text_(text) {}

  bool at_one_of(std::string_view characters) const {
    return at_ < text_.size() && std::count(characters.begin(), characters.end(), text_[at_]) > 0;
  }

  void skip_separators() {
    while (at_one_of(" \t\r\n,:")) ++at_;
  }

  void value(json::View view) {
    skip_separators();
    const std::size_t start = at_;
    require(view.raw().data() == &text_[start], "a value starts where a plain reader finds it");
    if (at_one_of("{[")) {
      container(view);
    } else if (at_one_of("\"")) {
      for (++at_; text_[at_] != '"';) at_ += text_[at_] == '\\' ? 2U : 1U;
      ++at_;
    } else {
      while (at_ < text_.size() && !at_one_of(" \t\r\n,]}")) ++at_;
    }
    require(view.raw().size() == at_ - start, "a value ends where a plain reader finds its end");
  }

  void container(json::View view) {
    const bool keyed = text_[at_++] == '{';
    for (const json::Child& child : children_of(view)) {
      if (keyed) value(child.key);
      value(child.value);
    }
    skip_separators();
    require(at_one_of("]}"), "no child is left out");
    ++at_;
  }

  std::string_view text_;
  std::size_t at_ = 0;
};

/// Looking a child up reads its whole parent, so only the first few are.
inline constexpr std::size_t kMaxLookups = 3;

inline void check_meaning(json::View view, simdjson::dom::element expected);

inline void check_items(json::View view, simdjson::dom::array expected) {
  json::Children item = view.items();
  std::size_t index = 0;
  for (const simdjson::dom::element element : expected) {
    require(item != json::Children::end(), "an array has every item that simdjson finds");
    check_meaning((*item).value, element);
    if (index < kMaxLookups) {
      require(is_same_span(view.at(index), (*item).value), "at() finds the item");
    }
    ++item;
    ++index;
  }
  require(view.at(index).is(json::Kind::absent), "an array has no item that simdjson lacks");
}

inline void check_members(json::View view, simdjson::dom::object expected) {
  json::Children member = view.members();
  std::vector<std::pair<std::string_view, json::View>> seen;
  for (const simdjson::dom::key_value_pair field : expected) {
    require(member != json::Children::end() && (*member).key.equals(field.key),
            "an object has every key that simdjson finds");
    check_meaning((*member).value, field.value);
    seen.emplace_back(field.key, (*member).value);
    ++member;
  }
  require(member == json::Children::end(), "an object has no key that simdjson lacks");
  for (std::size_t index = 0; index < std::min(seen.size(), kMaxLookups); ++index) {
    const std::string_view key = seen[index].first;
    const auto last =
        std::find_if(seen.rbegin(), seen.rend(), [&](const auto& one) { return one.first == key; });
    require(is_same_span(view[key], last->second), "of equal keys, [] finds the last");
  }
}

inline void check_number(json::View view, simdjson::dom::element expected) {
  require(view.is(json::Kind::number), "a number is a number");
  if (expected.is_uint64() && view.raw() != "-0") {
    require(view.unsigned_integer() == expected.get_uint64().value(),
            "a whole number is simdjson's");
  }
  // Rounding to a double can make two numbers equal, but never swaps them.
  const double number = expected.get_double().value();
  for (const auto& [text, other] : {std::pair("-2.50", -2.5), {"0", 0.0}, {"1e3", 1000.0}}) {
    const auto order = json::compare_numbers(view, json::View(text));
    require(number == other || (number < other ? std::is_lt(order) : std::is_gt(order)),
            "numbers are ordered as their doubles are");
    require(std::is_eq(order) == (json::identity(view) == json::identity(json::View(text))),
            "numbers have one identity exactly when they are equal");
  }
}

inline void check_meaning(json::View view, simdjson::dom::element expected) {
  if (expected.is_array()) {
    require(view.is(json::Kind::array), "an array is an array");
    check_items(view, expected.get_array().value());
  } else if (expected.is_object()) {
    require(view.is(json::Kind::object), "an object is an object");
    check_members(view, expected.get_object().value());
  } else if (expected.is_string()) {
    const std::string_view text = expected.get_string().value();
    require(view.string() == text && view.equals(text), "a string decodes as in simdjson");
  } else if (expected.is_bool()) {
    require(view.is(json::Kind::boolean) && view.is_true() == expected.get_bool().value(),
            "a boolean is simdjson's");
  } else if (expected.is_null()) {
    require(view.is(json::Kind::null), "null is null");
  } else {
    check_number(view, expected);
  }
}

/// `text` is valid JSON.
inline void check_view(std::string_view text) {
  SpanCheck::run(text);
  static simdjson::dom::parser parser;
  simdjson::dom::element root;
  // It refuses huge numbers and lone surrogates.
  if (parser.parse(text.data(), text.size()).get(root) == simdjson::SUCCESS) {
    check_meaning(json::View(text), root);
  }
}

}  // namespace kite::test
