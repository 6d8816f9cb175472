#include "manifest/option.hpp"

#include "base/environment.hpp"
#include "base/error.hpp"
#include "event/importance.hpp"
#include "event/key.hpp"
#include "io/tcp.hpp"
#include "io/url.hpp"

namespace kite::types {

using Kind = Type::Kind;

Type flag() { return {.kind = Kind::flag, .title = "boolean"}; }

Type count(std::uint64_t min, std::uint64_t max) {
  return {.kind = Kind::count, .title = "count", .min = min, .max = max};
}

Type number(std::uint64_t min, std::uint64_t max) {
  return {.kind = Kind::number, .title = "number", .min = min, .max = max};
}

Type duration(Millis min) {
  return {
      .kind = Kind::duration, .title = "duration", .min = static_cast<std::uint64_t>(min.count())};
}

Type text(std::string title) { return {.kind = Kind::text, .title = std::move(title), .min = 1}; }

Type parsed_text(std::string title, std::function<void(const std::string&)> parse) {
  return checked({.kind = Kind::text, .title = std::move(title)},
                 [parse = std::move(parse)](const Setting& setting, Diagnostics& diagnostics) {
                   try {
                     parse(setting.text());
                   } catch (const Error& error) {
                     diagnostics.error(setting, error.what());
                   }
                 });
}

Type choice(std::span<const std::string_view> names) {
  return {.kind = Kind::choice, .choices = {names.begin(), names.end()}};
}

Type list(Type element, std::uint64_t min_length) {
  return {.kind = Kind::list, .min = min_length, .element = {std::move(element)}};
}

Type map(Type element) { return {.kind = Kind::map, .element = {std::move(element)}}; }

Type object(std::string title, Options fields, Check check) {
  return checked({.kind = Kind::object, .title = std::move(title), .fields = std::move(fields)},
                 std::move(check));
}

Type strict_object(std::string title, Options fields, Check check) {
  Type type = object(std::move(title), std::move(fields), std::move(check));
  type.strict = true;
  return type;
}

Type variant(std::string title, Options common_fields, std::vector<Variant> variants) {
  return {.kind = Kind::variant,
          .title = std::move(title),
          .fields = std::move(common_fields),
          .variants = std::move(variants)};
}

Type any(std::string title) { return {.kind = Kind::any, .title = std::move(title)}; }

Type checked(Type type, Check check) {
  type.check = std::move(check);
  return type;
}

Type url(std::string_view scheme, std::string_view secure_scheme) {
  return parsed_text("URL", [=](const std::string& text) {
    Url::parse(text, {scheme, secure_scheme});
  });
}

Type secret_name() {
  return parsed_text("secret's name", [](const std::string& name) {
    // It may be the secret itself, so it is not repeated.
    if (!is_variable_name(name)) throw Error("expected the name of an environment variable");
  });
}

Type listen_address() {
  return parsed_text("address", [](const std::string& text) { ListenAddress::parse(text); });
}

Type importance() { return choice(kImportanceNames); }

Type key_fields() {
  return list(parsed_text("key field", [](const std::string& field) { const Key key({field}); }),
              1);
}

}  // namespace kite::types
