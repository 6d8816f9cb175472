// The input is a YAML file of Kora Tests and Operations. No other file is read, and nothing is run.
#include "manifest/yaml.hpp"

#include "base/text.hpp"
#include "base/utf8.hpp"
#include "filters/operation.hpp"
#include "json/check.hpp"
#include "tests/fuzz/support/target.hpp"
#include "trial/test_file.hpp"

namespace kite::test {
namespace {

constexpr const char* kFileName = "input.yaml";
constexpr const char* kEvent =
    R"({"specversion":"1.0","id":"1","source":"/app","type":"ping","data":{"a":[1,{"b":"c"}]}})";
constexpr const char* kResult = R"({"outcome":"delivered","reason":"auth","importance":"high",)"
                                R"("enrichment":{"risk":0.8,"labels":["a"]},"sinks":["log"]})";

void check_diagnostics(const DocumentError& error, std::string_view text) {
  const auto is_line_end = [](char byte) { return byte == '\n' || byte == '\r'; };
  const auto rows = static_cast<std::uint64_t>(std::ranges::count_if(text, is_line_end)) + 1;
  for (std::string_view line : split(error.what(), '\n')) {
    require(printable(line) == line, "a diagnostic is safe on a terminal");
    require(take_until(line, ':') == kFileName, "a diagnostic names the file");
    const auto row = parse_unsigned(take_until(line, ':')).value_or(0);
    require(row >= 1 && row <= rows, "a diagnostic points into the file");
  }
}

void try_test(const Document& document) {
  const Checked file = check_document(document, test_type());
  if (file.root["spec"]["input"]["file"] || file.root["spec"]["expected"]["file"]) return;
  const TestCase test = read_test(file, [](const std::string& name) {
    if (name != "pin") throw Error("there is no pin named {}", name);
    return PastRun{kEvent, "relay", kResult};
  });
  require(test.input && !test.checks.empty(), "a test has an event, and checks something");
  for (const ResultCheck& check : test.checks) {
    const bool holds = check.holds_for(json::View(kResult));
    require(check.kind != ResultCheck::Kind::schema || holds, "a result has the shape of one");
    require(!check.expectation().empty(), "a check can say what it expects");
  }
}

void try_operation(const Document& document) {
  static const Type type = operation_type();
  const Checked file = check_document(document, type);
  Hook hook;
  apply_operation(hook, file.root);
  require(!hook.arguments.front().empty() && hook.max_attempts > 0, "an operation runs something");
  require(!json::check(hook.input(*parse_event(kEvent))), "a hook's input is JSON");
  std::string enrichment;
  try {
    enrichment = hook.read_output(kResult);
  } catch (const Error&) {
    require(static_cast<bool>(file.root["spec"]["resultMapping"]), "only a mapping needs more");
    return;
  }
  require(!json::check(enrichment) && json::View(enrichment).is(json::Kind::object),
          "an enrichment is a JSON object");
}

}  // namespace

void fuzz(std::string_view input) {
  std::vector<Document> documents;
  try {
    documents = parse_yaml(kFileName, std::string(input));
  } catch (const DocumentError& error) {
    check_diagnostics(error, input);
  }
  for (const Document& document : documents) {
    require(!json::check_grammar(document.json), "YAML becomes JSON");
    require(std::ranges::is_sorted(document.origins), "origins can be searched");
    try {
      if (is_meant_as_test(document)) {
        try_test(document);
      } else {
        try_operation(document);
      }
    } catch (const DocumentError& error) {
      check_diagnostics(error, input);
    }
  }
}

}  // namespace kite::test
