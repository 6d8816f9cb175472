#include "manifest/schema.hpp"

#include <map>

#include "base/text.hpp"
#include "json/build.hpp"

namespace kite {
namespace {

using json::Array;
using json::Object;
using Kind = Type::Kind;
using Texts = std::vector<std::string>;

Object of_type(std::string_view name) { return Object().add("type", name); }

Object any_of(std::initializer_list<Object> choices) {
  Array all;
  for (const Object& choice : choices) all.add(choice);
  return Object().add("anyOf", all);
}

Object bounded(std::string_view name, const Type& type) {
  Object schema = of_type(name).add("minimum", type.min);
  if (type.max < INT64_MAX) schema.add("maximum", type.max);
  return schema;
}

/// The names are there for editors to offer. kite also takes them in any case.
Object choice_of(const Texts& names) {
  Texts spellings;
  for (const std::string& name : names) spellings.push_back(any_case_pattern(name));
  return any_of(
      {Object().add("enum", names),
       of_type("string").add("pattern", R"(^\s*(?:)" + join(spellings, "|") + R"()\s*$)")});
}

/// Null is the same as absent.
Object has(const std::string& name) {
  return of_type("object")
      .add("required", Texts{name})
      .add("properties", Object().add(name, Object().add("not", of_type("null"))));
}

Array has_each(const Texts& names) {
  Array each;
  for (const std::string& name : names) each.add(has(name));
  return each;
}

Object has_some(std::string_view keyword, const Texts& names) {
  return Object().add(keyword, has_each(names));
}

template <typename Named>
Texts all_names(const Named& named) {
  Texts names{named.name};
  names.insert(names.end(), named.aliases.begin(), named.aliases.end());
  return names;
}

class SchemaWriter {
 public:
  std::string write(const Type& root) {
    Object schema;
    schema.add("$schema", "http://json-schema.org/draft-07/schema#")
        .add("title", "kite " + to_lower(root.title));
    add_fields(schema, root.fields, root.exactly_one_of);
    Object definitions;
    for (const auto& [name, definition] : definitions_) definitions.add(name, definition);
    return json::indent(schema.add("definitions", definitions).text()) + "\n";
  }

 private:
  template <typename Make>
  Object reference(const std::string& title, Make make) {
    std::string name = to_lower(title);
    std::replace(name.begin(), name.end(), ' ', '-');
    if (!definitions_.contains(name)) definitions_.emplace(name, make());
    return Object().add("$ref", "#/definitions/" + name);
  }

  Object describe(const Type& type) {
    switch (type.kind) {
      case Kind::flag: return of_type("boolean");
      case Kind::count:
        return any_of({bounded("integer", type),
                       of_type("string").add("pattern", R"(^\s*\d(?:[\d_]*\d)?\s*$)")});
      case Kind::number:
        return any_of(
            {bounded("number", type), of_type("string").add("pattern", R"(^\d+(?:\.\d+)?$)")});
      case Kind::duration: return describe_duration(type);
      case Kind::text: {
        Object schema = of_type("string");
        if (type.min > 0) schema.add("minLength", type.min);
        return type.pattern.empty() ? schema : schema.add("pattern", type.pattern);
      }
      case Kind::choice: return choice_of(type.choices);
      case Kind::list: {
        Object schema = of_type("array").add("items", describe(type.element.front()));
        return type.min > 0 ? schema.add("minItems", type.min) : schema;
      }
      case Kind::map:
        return of_type("object").add("additionalProperties", describe(type.element.front()));
      case Kind::object:
        return reference(type.title, [&] {
          Object schema;
          add_fields(schema, type.fields, type.exactly_one_of);
          return schema;
        });
      case Kind::variant: return reference(type.title, [&] { return describe_variants(type); });
      case Kind::either:
        return any_of({describe(type.element.at(0)), describe(type.element.at(1))});
      default: return {};
    }
  }

  Object describe_duration(const Type& type) {
    Object any = reference("duration", [] {
      return any_of(
          {of_type("string").add("pattern", duration_pattern()), Object().add("const", 0)});
    });
    if (type.min == 0) return any;
    return Object().add("allOf", Array().add(any).add(of_type("string").add("pattern", "[1-9]")));
  }

  Object describe(const Option& option) {
    Object schema;
    schema.add("description", option.help);
    if (!option.fallback.empty()) schema.add("default", json::View(option.fallback));
    Array choices = Array().add(describe(option.type));
    if (!option.required) choices.add(of_type("null"));
    return schema.add("anyOf", choices);
  }

  void add_fields(Object& schema, const Options& fields, const Texts& exactly_one_of) {
    Object properties;
    Texts required;
    std::vector<Object> conditions;
    for (const Option& option : fields) {
      const Texts names = all_names(option);
      for (const std::string& name : names) properties.add(name, describe(option));
      if (names.size() > 1) {
        conditions.push_back(option.required ? has_some("oneOf", names)
                                             : Object().add("not", has_some("allOf", names)));
      } else if (option.required) {
        required.push_back(option.name);
      }
    }
    if (!exactly_one_of.empty()) conditions.push_back(has_some("oneOf", exactly_one_of));
    schema.add("type", "object").add("properties", properties).add("additionalProperties", false);
    if (!required.empty()) schema.add("required", required);
    Array all;
    for (const Object& condition : conditions) all.add(condition);
    if (!conditions.empty()) schema.add("allOf", all);
  }

  Object describe_variants(const Type& type) {
    Texts tags;
    Array branches;
    for (const Variant& variant : type.variants) {
      const Texts names = all_names(variant);
      tags.insert(tags.end(), names.begin(), names.end());
      Options fields{
          {.name = "type", .type = types::text(), .help = variant.help, .required = true}};
      fields.insert(fields.end(), variant.fields.begin(), variant.fields.end());
      fields.insert(fields.end(), type.fields.begin(), type.fields.end());
      Object then;
      add_fields(then, fields, variant.exactly_one_of);
      if (!variant.at_least_one_of.empty()) then.add("anyOf", has_each(variant.at_least_one_of));
      branches.add(Object().add("if", tagged(names)).add("then", then));
    }
    return tagged(tags).add("allOf", branches);
  }

  static Object tagged(const Texts& names) {
    return of_type("object")
        .add("required", Texts{"type"})
        .add("properties", Object().add("type", choice_of(names)));
  }

  std::map<std::string, Object> definitions_;
};

}  // namespace

std::string json_schema(const Type& root) { return SchemaWriter().write(root); }

}  // namespace kite
