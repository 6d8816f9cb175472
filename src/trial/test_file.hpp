#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "trial/check.hpp"
#include "trial/trial.hpp"

/// Kora `Test` files.
namespace kite {

struct TestCase {
  std::string name;
  std::string file;
  /// `tests/push.yaml:1:1`
  std::string place;
  Node last = Node::route;
  std::optional<std::string> origin;
  EventPtr input;
  /// If the input is a pinned one.
  std::optional<PastRun> past;
  std::vector<ResultCheck> checks;
};

/// Throws an Error that says why there is no such pin.
using PinReader = std::function<PastRun(const std::string& name)>;

const Type& test_type();

/// Whether it is meant to be a test, right or wrong, and not a fixture or another resource.
bool is_meant_as_test(const Document& document);

/// Throws a DocumentError.
TestCase read_test(const Checked& file, const PinReader& read_pin);

}  // namespace kite
