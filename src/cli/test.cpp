#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "cli/foreground_loop.hpp"
#include "cli/manifest_flags.hpp"
#include "cli/output.hpp"
#include "queue/pins.hpp"
#include "trial/test_report.hpp"
#include "trial/test_search.hpp"

namespace kite::cli {
namespace {

PastRun read_pin(const std::string& queue_path, const std::string& name) {
  if (!file_exists(queue_path))
    throw Error(R"(there is no pin named "{}", because there is no queue at {})", name, queue_path);
  queue::Queue queue(queue_path);
  if (auto pinned = queue::read_pin(queue, name)) return std::move(*pinned);
  throw Error(R"(there is no pin named "{}" in {}; make it with kite queue pin)", name, queue_path);
}

int test(const Arguments& arguments) {
  const auto junit = arguments.text("--junit");
  const bool as_json = arguments.has("--json");
  if (junit == "-" && as_json) throw UsageError("--json and --junit - both need stdout");
  if (junit && *junit != "-" && !to_lower(*junit).ends_with(".xml") && file_exists(*junit) &&
      !junit->starts_with("/dev/")) {
    throw UsageError(
        "--junit takes the report's file, and would overwrite {}; name one that ends in .xml",
        *junit);
  }
  const Manifest manifest = load_as_asked(arguments, manifest_path(arguments));
  std::vector<std::string> paths = arguments.all("[PATH...]");
  if (paths.empty()) paths = {"tests"};
  const FoundTests found = find_tests(paths, [&](const std::string& name) {
    const auto stated = arguments.text("--queue");
    return read_pin(stated ? *stated : manifest.queue_path(), name);
  });
  for (const auto* warnings : {&manifest.warnings(), &found.warnings}) {
    for (const std::string& warning : *warnings) log::plain(log::Level::warn, warning);
  }

  const bool as_text = !as_json && junit != "-";
  ForegroundLoop foreground;
  std::vector<TestRun> runs;
  for (const TestCase& one : found.tests) {
    runs.push_back(run_test(one, manifest, foreground.loop));
    if (as_text) print(describe(runs.back(), manifest));
  }
  if (as_text) print(summarise(runs));
  if (as_json) print_json(runs_json(runs, manifest));
  if (junit == "-") {
    print(runs_junit(runs, manifest));
  } else if (junit) {
    write_file(*junit, runs_junit(runs, manifest));
  }
  return std::ranges::all_of(runs, &TestRun::passes_gates) ? 0 : kFailed;
}

}  // namespace

Command test_command() {
  return {"test",
          "Run Kora Test files through a manifest's pipeline, with no sinks",
          {{"[PATH...]", "", "Test files, or folders of them (default: tests)"},
           manifest_flag(),
           {"--queue", "FILE", "Where the pins are (default: the manifest's queue)"},
           serve_flag(),
           json_flag(),
           {"--junit", "FILE", "Also write a JUnit report (- for stdout alone)"}},
          test};
}

}  // namespace kite::cli
