#include <doctest/doctest.h>

#include "base/text.hpp"
#include "engine/manifest.hpp"

namespace kite::test {
namespace {

/// Adds the paths of the values that `kite trust` could only report as `resource-shape` for want
/// of a declaration.
void find_powerless(const Type& type, const std::string& path, bool inherits,
                    std::vector<std::string>& found) {
  const bool has_power = inherits || type.authority.power;
  const auto visit = [&](const Options& fields, const std::string& owner, bool is_covered) {
    for (const Option& option : fields)
      find_powerless(option.type, owner + "/" + option.name, is_covered, found);
  };
  for (const Type& element : type.element) find_powerless(element, path, has_power, found);
  for (const Variant& variant : type.variants) {
    // A variant's power replaces that of the option around it.
    if (variant.power == Power::shape) found.push_back(path + "/" + variant.name);
    visit(variant.fields, path + "/" + variant.name, true);
  }
  visit(type.fields, path, has_power || !type.variants.empty());
  if (!has_power && type.element.empty() && type.fields.empty() && type.variants.empty())
    found.push_back(path);
}

std::string powerless_in(const Type& type) {
  std::vector<std::string> found;
  find_powerless(type, "", false, found);
  return join(found, " ");
}

TEST_CASE("every option of the manifest has a power, of its own or inherited") {
  CHECK(powerless_in(manifest_type()) == "");
}

TEST_CASE("an option or a kind of sink without a power is found") {
  const Type inner = types::object("Inner", {{"a", types::list(types::text()), ""}});
  const Type sink = types::variant(
      "Sink", {}, {{.name = "declared", .power = Power::network}, {.name = "forgotten"}});
  CHECK(powerless_in(types::object("Outer", {{"bare", inner, ""},
                                             {"covered", inner | authority::over(Power::gate), ""},
                                             {"sink", sink, ""}})) == "/bare/a /sink/forgotten");
}

}  // namespace
}  // namespace kite::test
