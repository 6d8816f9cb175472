#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include "base/text.hpp"

namespace kite::json {

enum class Kind { absent, null, boolean, number, string, array, object };

/// `a string`, `an object`: for error messages.
std::string_view describe(Kind kind);

class Children;

/// One JSON value, read in place from text that someone else owns. Nothing is converted until it
/// is asked for, so numbers keep their digits and a value's bytes can be passed on as they came.
/// Meant for text that passed `json::check`; on any other text it is safe, and does its best.
class View {
 public:
  View() = default;
  explicit View(std::string_view text) : text_(text) {
    while (!text_.empty() && is_space(text_.front())) text_.remove_prefix(1);
    while (!text_.empty() && is_space(text_.back())) text_.remove_suffix(1);
  }

  Kind kind() const {
    if (text_.empty()) return Kind::absent;
    switch (text_.front()) {
      case '{': return Kind::object;
      case '[': return Kind::array;
      case '"': return Kind::string;
      case 'n': return Kind::null;
      case 't':
      case 'f': return Kind::boolean;
      default: return Kind::number;
    }
  }
  bool is(Kind wanted) const { return kind() == wanted; }
  /// Neither absent nor null.
  bool has_value() const { return kind() > Kind::null; }
  std::string_view raw() const { return text_; }

  /// Absent unless this is an object with that key. Of two equal keys the last counts, as it does
  /// for most consumers.
  View operator[](std::string_view key) const;
  View at(std::size_t index) const;

  /// Empty unless this is an object.
  Children members() const;
  /// Empty unless this is an array.
  Children items() const;

  std::optional<std::string> string() const;
  /// The string, or empty.
  std::string text() const { return string().value_or(""); }
  /// The string, or else the value as it is written.
  std::string word() const { return is(Kind::string) ? text() : std::string(text_); }
  bool equals(std::string_view text) const {
    // Most keys differ at once. An escape is always longer than what it stands for.
    if (text_.size() < text.size() + 2 || text_.front() != '"') return false;
    return (text.empty() || text_[1] == text.front() || text_[1] == '\\') && spells(text);
  }
  bool is_true() const { return text_ == "true"; }
  /// A whole number, or a string of digits.
  std::optional<std::uint64_t> unsigned_integer() const;

 private:
  bool spells(std::string_view text) const;

  std::string_view text_;
};

/// A member of an object, or an item of an array, which has no key.
struct Child {
  View key;
  View value;
};

/// A single pass over a container, for a range-based `for`.
class Children {
 public:
  Children() = default;
  Children(std::string_view inside, bool keyed);

  struct End {};
  Children begin() const { return *this; }
  static End end() { return {}; }
  bool operator==(End /*end*/) const { return current_.value.is(Kind::absent); }
  const Child& operator*() const { return current_; }
  Children& operator++();

 private:
  std::string_view rest_;
  bool keyed_ = false;
  Child current_;
};

/// An object of which several members are wanted. A View would scan all of it for each.
class Index {
 public:
  Index() = default;
  explicit Index(View value);

  View view() const { return value_; }
  /// As a View's.
  View operator[](std::string_view key) const;

 private:
  static constexpr std::size_t kMaxMembers = 256;

  View value_;
  /// Empty if there are too many.
  std::vector<Child> members_;
};

}  // namespace kite::json
