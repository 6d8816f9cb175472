#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <iostream>

#include "tests/unit/support/property.hpp"

int main(int argc, char** argv) {
  // Every failure repeats it, but a crash cannot.
  std::cout << "KITE_SEED=" << kite::test::seed() << std::endl;
  return doctest::Context(argc, argv).run();
}
