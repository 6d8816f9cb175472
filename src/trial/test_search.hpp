#pragma once

#include <string>
#include <vector>

#include "trial/test_file.hpp"

namespace kite {

struct FoundTests {
  std::vector<TestCase> tests;
  /// Ready to print.
  std::vector<std::string> warnings;
};

/// Reads the named files, and the tests in and below the named folders, by the order of their
/// paths. Throws a UsageError that lists what is wrong in all of them, or says that there is none.
FoundTests find_tests(const std::vector<std::string>& paths, const PinReader& read_pin);

}  // namespace kite
