#include "trial/test_report.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/utf8.hpp"
#include "json/build.hpp"

namespace kite {
namespace {

constexpr std::size_t kMaxShownBytes = 2000;
constexpr std::size_t kMaxShownMisses = 20;

std::size_t count_failed(const std::vector<TestRun>& runs) {
  return static_cast<std::size_t>(
      std::count_if(runs.begin(), runs.end(), std::not_fn(&TestRun::passes_gates)));
}

std::string details_of(const TestRun& run, const Manifest& manifest) {
  std::string text;
  for (const ResultCheck* check : run.failed) {
    text += fmt::format(
        "  {}: {} ({}{})\n    expected  {}\n    actual    {}\n", check->place,
        printable(check->path), name_of(check->kind), check->is_gate ? "" : ", not a gate",
        printable(clip(check->expectation(), kMaxShownBytes)),
        printable(clip(check->actual_in(json::View(run.actual)).raw(), kMaxShownBytes)));
  }
  Trace shown = run.explanation.trace;
  std::size_t misses = 0;
  const std::size_t hidden = std::erase_if(
      shown, [&](const Step& step) { return !step.matched && ++misses > kMaxShownMisses; });
  const Result& result = run.explanation.result;
  text += result.is_filtered
              ? fmt::format("  The event was filtered: {}\n", printable(result.reason))
              : "  The event got through:\n";
  for (const std::string& line : trace_lines(shown, manifest)) text += "    " + line + "\n";
  if (hidden > 0)
    text += fmt::format("    and {} that did not match; kite explain shows all\n",
                        plural(hidden, "other rule"));
  return text;
}

/// `text` must be printable already, but for its line ends.
std::string xml_escaped(std::string_view text) {
  std::string escaped;
  for (; !text.empty(); text.remove_prefix(1)) {
    // U+FFFE and U+FFFF are UTF-8, but not XML.
    if (text.starts_with("\xEF\xBF\xBE") || text.starts_with("\xEF\xBF\xBF")) {
      escaped += kReplacementCharacter;
      text.remove_prefix(2);
    } else if (contains("&<>\"", text.substr(0, 1))) {
      escaped += fmt::format("&#{};", static_cast<int>(text.front()));
    } else {
      escaped += text.front();
    }
  }
  return escaped;
}

double seconds_of(Millis duration) { return std::chrono::duration<double>(duration).count(); }

}  // namespace

bool TestRun::passes_gates() const { return std::ranges::none_of(failed, &ResultCheck::is_gate); }

TestRun run_test(const TestCase& test, const Manifest& manifest, Loop& loop) {
  const auto started = std::chrono::steady_clock::now();
  TestRun run{&test, Trial(manifest, loop)
                         .run(test.input, {.last = test.last,
                                           .past = test.past ? &*test.past : nullptr,
                                           .origin = test.origin})};
  run.actual = run.explanation.result.to_json();
  for (const ResultCheck& check : test.checks) {
    if (!check.holds_for(json::View(run.actual))) run.failed.push_back(&check);
  }
  run.took = std::chrono::duration_cast<Millis>(std::chrono::steady_clock::now() - started);
  return run;
}

std::string describe(const TestRun& run, const Manifest& manifest) {
  if (run.failed.empty()) return fmt::format("ok    {}\n", printable(run.test->name));
  return fmt::format("{}  {} ({})\n{}", run.passes_gates() ? "WARN" : "FAIL",
                     printable(run.test->name), run.test->place, details_of(run, manifest));
}

std::string summarise(const std::vector<TestRun>& runs) {
  const auto warned = std::ranges::count_if(
      runs, [](const TestRun& run) { return run.passes_gates() && !run.failed.empty(); });
  return fmt::format("{} passed{}, {} failed\n", runs.size() - count_failed(runs),
                     warned > 0 ? fmt::format(" ({} with warnings)", warned) : "",
                     count_failed(runs));
}

std::string runs_json(const std::vector<TestRun>& runs, const Manifest& manifest) {
  json::Array tests;
  for (const TestRun& run : runs) {
    json::Array checks;
    for (const ResultCheck& check : run.test->checks) {
      checks.add(json::Object()
                     .add("type", name_of(check.kind))
                     .add("path", check.path)
                     .add("at", check.place)
                     .add("gate", check.is_gate)
                     .add("passed", std::ranges::find(run.failed, &check) == run.failed.end())
                     .add("expected", json::View(check.expected))
                     .add("actual", check.actual_in(json::View(run.actual))));
    }
    tests.add(json::Object()
                  .add("name", run.test->name)
                  .add("file", run.test->file)
                  .add("passed", run.passes_gates())
                  .add("checks", checks)
                  .add("result", json::View(run.actual))
                  .add("steps", json::View(trace_json(run.explanation.trace, manifest))));
  }
  return json::Object()
      .add("passed", runs.size() - count_failed(runs))
      .add("failed", count_failed(runs))
      .add("tests", tests)
      .text();
}

std::string runs_junit(const std::vector<TestRun>& runs, const Manifest& manifest) {
  const auto attribute = [](const std::string& text) { return xml_escaped(printable(text)); };
  std::string cases;
  Millis total{};
  for (const TestRun& run : runs) {
    total += run.took;
    cases +=
        fmt::format(R"(    <testcase name="{}" classname="{}" time="{:.3f}">)",
                    attribute(run.test->name), attribute(run.test->file), seconds_of(run.took));
    if (!run.passes_gates()) {
      cases +=
          fmt::format(R"(<failure message="{} failed">{}</failure>)",
                      plural(run.failed.size(), "check"), xml_escaped(details_of(run, manifest)));
    } else if (!run.failed.empty()) {
      cases += fmt::format("<system-out>{}</system-out>", xml_escaped(details_of(run, manifest)));
    }
    cases += "</testcase>\n";
  }
  const std::string counts = fmt::format(R"(tests="{}" failures="{}" errors="0" time="{:.3f}")",
                                         runs.size(), count_failed(runs), seconds_of(total));
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites {0}>
  <testsuite name="{1}" {0}>
{2}  </testsuite>
</testsuites>
)",
                     counts, attribute(manifest.name()), cases);
}

}  // namespace kite
