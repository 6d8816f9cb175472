#include "sinks/mcp/match.hpp"

#include "event/facts.hpp"
#include "filters/stages.hpp"
#include "manifest/reader.hpp"

namespace kite::mcp {

Feed::Filter filter_of(json::View rule) {
  if (!rule.has_value()) return nullptr;
  if (rule.raw().size() > kMaxRuleBytes) throw Error("a rule is at most {} bytes", kMaxRuleBytes);
  Diagnostics diagnostics;
  const Setting setting = read_settings(std::string(rule.raw()), rule_type(), diagnostics, nullptr);
  for (const Diagnostic& fault : diagnostics.all()) {
    if (fault.severity == Severity::error)
      throw Error("the rule is wrong: {}{}{}", fault.path, fault.path.empty() ? "" : ": ",
                  fault.message);
  }
  return [matches = compile_rule(setting)](const Record& record) {
    Facts facts(*record.event, record.origin);
    return matches(facts);
  };
}

json::Object rule_properties() {
  constexpr const char* kExample =
      R"( For example {"data.check_suite.head_sha": {"glob": "1a2b3c4*"}}.)";
  json::Object properties;
  for (const Type rule = rule_type(); const Option& key : rule.fields) {
    const bool is_glob = key.type.kind == Type::Kind::text;
    properties.add(key.name,
                   json::Object()
                       .add("type", is_glob ? "string" : "object")
                       .add("description", is_glob ? "A glob. " + key.help : key.help + kExample));
  }
  return properties;
}

}  // namespace kite::mcp
