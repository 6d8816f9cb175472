#include "filters/condition.hpp"

#include <set>

#include "base/text.hpp"
#include "base/utf8.hpp"
#include "filters/glob.hpp"
#include "json/check.hpp"
#include "json/compare.hpp"

namespace kite {
namespace {

using json::Kind;
using json::View;
using Test = std::function<bool(View)>;

/// An absent field equals null.
std::string identity_of(View value) { return value.has_value() ? json::identity(value) : "null"; }

Test equal_to(View operand) {
  return [wanted = identity_of(operand), kind = operand.kind()](View value) {
    return value.has_value() ? value.is(kind) && json::identity(value) == wanted
                             : kind == Kind::null;
  };
}

Test among(View operand) {
  std::set<std::string> allowed;
  for (const json::Child& item : operand.items()) allowed.insert(identity_of(item.value));
  return [allowed](View value) { return allowed.contains(identity_of(value)); };
}

Test containing(View operand) {
  return [part = operand.string(), is_wanted = equal_to(operand)](View value) {
    if (value.is(Kind::string)) return part && contains(value.text(), *part);
    for (const json::Child& item : value.items()) {
      if (is_wanted(item.value)) return true;
    }
    return false;
  };
}

/// Patterns see a number or a boolean as it is written.
std::string pattern_text(View value) {
  return value.is(Kind::string) || !value.has_value() ? value.text() : std::string(value.raw());
}

template <typename Accepts>
Test on_text(Accepts accepts) {
  return [accepts](View value) {
    return value.kind() < Kind::array && accepts(pattern_text(value), value.has_value());
  };
}

/// A number, or a string that holds one: payment providers send amounts as strings.
std::optional<std::string> number_in(View value) {
  std::string text = value.word();
  if (!View(text).is(Kind::number) || json::check_grammar(text)) return std::nullopt;
  return text;
}

Test ordered(View operand, bool (*accepts)(std::partial_ordering)) {
  return [bound = number_in(operand), text = operand.text(), accepts](View value) {
    if (!bound) return value.is(Kind::string) && accepts(value.text().compare(text) <=> 0);
    const auto number = number_in(value);
    return number && accepts(json::compare_numbers(View(*number), View(*bound)));
  };
}

Test make_test(const std::string& name, View operand) {
  const auto require = [&](bool is_right, std::string_view what) {
    if (!is_right) throw Error("\"{}\" takes {}, not {}", name, what, describe(operand.kind()));
  };
  if (name == "eq") return equal_to(operand);
  if (name == "ne") return std::not_fn(equal_to(operand));
  if (name == "contains") return containing(operand);
  if (name == "in") {
    require(operand.is(Kind::array), "a list");
    return among(operand);
  }
  if (name == "exists") {
    require(operand.is(Kind::boolean), "true or false");
    return [wanted = operand.is_true()](View value) { return value.has_value() == wanted; };
  }
  if (name == "glob") {
    require(operand.is(Kind::string), "a string");
    return on_text([glob = Glob(operand.text())](const std::string& text, bool is_present) {
      return is_present ? glob.matches({text}) : glob.negated();
    });
  }
  if (name == "regex") {
    require(operand.is(Kind::string), "a string");
    return on_text([regex = Regex(operand.text())](const std::string& text, bool is_present) {
      return is_present && regex.found_in(text);
    });
  }
  if (name == "gt" || name == "gte" || name == "lt" || name == "lte") {
    require(operand.is(Kind::number) || operand.is(Kind::string), "a number or a string");
    if (name == "gt")
      return ordered(operand, [](std::partial_ordering o) { return std::is_gt(o); });
    if (name == "gte")
      return ordered(operand, [](std::partial_ordering o) { return std::is_gteq(o); });
    if (name == "lt")
      return ordered(operand, [](std::partial_ordering o) { return std::is_lt(o); });
    return ordered(operand, [](std::partial_ordering o) { return std::is_lteq(o); });
  }
  throw Error(
      "unknown operator \"{}\"; expected eq, ne, in, contains, glob, regex, gt, gte, lt, lte or "
      "exists",
      name);
}

void check_entry(const Setting& entry, Diagnostics& diagnostics) {
  try {
    const Condition condition(entry);
  } catch (const Error& error) {
    diagnostics.error(entry, error.what());
  }
}

}  // namespace

Condition::Condition(const Setting& entry)
    : name_(entry.name()), path_(name_), operators_(entry.json().raw()) {
  const View value = entry.json();
  if (!value.is(Kind::object)) tests_.push_back(equal_to(value));
  for (const auto& [key, operand] : value.members())
    tests_.push_back(make_test(key.text(), operand));
  if (tests_.empty()) throw Error("expected a value, or an object with at least one operator");
}

bool Condition::holds(Facts& facts) const {
  const View value = facts.field(name_, path_);
  return std::all_of(tests_.begin(), tests_.end(), [&](const Test& test) { return test(value); });
}

std::string Condition::objection(Facts& facts) const {
  const View value = facts.field(name_, path_);
  return fmt::format("{} is {}, which fails {}", name_,
                     value.is(Kind::absent) ? "absent" : clip(json::minify(value.raw()), 200),
                     clip(json::minify(operators_), 200));
}

void Condition::add_needs(std::vector<Need>& needs) const {
  const auto read = [name = name_, path = path_](Facts& facts) { return facts.field(name, path); };
  const Need identity{"=" + name_, [read](Facts& facts, const Need::Visit& visit) {
                        visit(identity_of(read(facts)));
                      }};
  const Need text{"~" + name_, [read](Facts& facts, const Need::Visit& visit) {
                    const View value = read(facts);
                    if (value.kind() < Kind::array) visit(pattern_text(value));
                    for (const json::Child& item : value.items()) visit(item.value.text());
                  }};
  const View value(operators_);
  if (!value.is(Kind::object)) needs.emplace_back(identity).literals = {identity_of(value)};
  for (const auto& [key, operand] : value.members()) {
    if (key.equals("eq")) {
      needs.emplace_back(identity).literals = {identity_of(operand)};
    } else if (key.equals("in")) {
      Need& need = needs.emplace_back(identity);
      for (const json::Child& item : operand.items())
        need.literals.push_back(identity_of(item.value));
    } else if (key.equals("glob")) {
      Glob(operand.text()).add_need(text, needs);
    } else if (key.equals("regex") && !operand.text().empty()) {
      needs.emplace_back(text).pattern = operand.text();
    } else if (key.equals("contains") && !operand.text().empty()) {
      needs.emplace_back(text).pattern = Regex::quote(operand.text());
    }
  }
}

Type where_type() { return types::map(types::checked(types::any("test"), check_entry)); }

}  // namespace kite
