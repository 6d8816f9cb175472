#pragma once

#include <string>
#include <vector>

#include "trial/test_file.hpp"

namespace kite {

struct TestRun {
  const TestCase* test;
  Explanation explanation;
  /// The result as JSON.
  std::string actual;
  std::vector<const ResultCheck*> failed;
  Millis took;

  bool passes_gates() const;
};

TestRun run_test(const TestCase& test, const Manifest& manifest, Loop& loop);

/// For people: a line, and under it each failed check and the rules that were tried.
std::string describe(const TestRun& run, const Manifest& manifest);
std::string summarise(const std::vector<TestRun>& runs);
std::string runs_json(const std::vector<TestRun>& runs, const Manifest& manifest);
std::string runs_junit(const std::vector<TestRun>& runs, const Manifest& manifest);

}  // namespace kite
