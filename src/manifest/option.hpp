#pragma once

#include <functional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "manifest/diagnostics.hpp"
#include "manifest/setting.hpp"

/// An option is declared once, beside the code that uses it. Reading, error messages and the
/// reference page all come from the declaration.
namespace kite {

struct Option;
struct Variant;
using Options = std::vector<Option>;

/// A test beyond the type's own. An object's check runs even if some of its fields are wrong.
using Check = std::function<void(const Setting&, Diagnostics&)>;

struct Type {
  enum class Kind { flag, count, number, duration, text, choice, list, map, object, variant, any };

  Kind kind = Kind::any;
  /// What the reference calls it: `glob`, `Rule`.
  std::string title;
  /// Bounds of a count or number, of a duration in milliseconds, or of a list's length.
  std::uint64_t min = 0;
  std::uint64_t max = UINT64_MAX;
  std::vector<std::string> choices;
  /// The one type of a list's items or a map's values.
  std::vector<Type> element;
  /// Of an object, or common to all variants.
  Options fields;
  /// Told apart by their `type` field.
  std::vector<Variant> variants;
  /// Any unknown key is an error, because ignoring it would change what the object means.
  bool strict = false;
  Check check;
};

struct Option {
  std::string name;
  Type type;
  std::string help;
  /// The default, as JSON.
  std::string fallback;
  bool required = false;
  std::vector<std::string> aliases;
};

struct Variant {
  std::string name;
  std::string help;
  Options fields;
  std::vector<std::string> aliases;
  Check check;
};

/// The entry of a registry whose `declaration` a variant setting was read by.
template <typename Kind>
const Kind& kind_of(const std::vector<Kind>& kinds, const Setting& setting) {
  for (const Kind& kind : kinds) {
    if (kind.declaration.name == setting["type"].text()) return kind;
  }
  throw std::logic_error("unregistered type " + setting["type"].text());
}

namespace types {

Type flag();
Type count(std::uint64_t min, std::uint64_t max = INT64_MAX);
Type number(std::uint64_t min, std::uint64_t max);
Type duration(Millis min = Millis(1));
/// Not empty.
Type text(std::string title = "string");
/// It may be empty. `parse` throws an Error that says what is wrong with it.
Type parsed_text(std::string title, std::function<void(const std::string&)> parse);
Type choice(std::span<const std::string_view> names);
Type list(Type element, std::uint64_t min_length = 0);
Type map(Type element);
Type object(std::string title, Options fields, Check check = nullptr);
Type strict_object(std::string title, Options fields, Check check = nullptr);
Type variant(std::string title, Options common_fields, std::vector<Variant> variants);
Type any(std::string title = "any JSON");
Type checked(Type type, Check check);

Type url(std::string_view scheme, std::string_view secure_scheme);
/// The name of the variable that holds a secret. The secret itself is never in the manifest.
Type secret_name();
Type listen_address();
Type importance();
/// Fields as `Key` takes them.
Type key_fields();

}  // namespace types
}  // namespace kite
