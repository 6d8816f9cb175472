#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "base/fd.hpp"
#include "base/pinned.hpp"

namespace kite::test {

/// Discards stderr while it lives, because an hour of fake outage logs hundreds of lines.
/// Set KITE_TEST_LOG to see them, or to see a sanitizer's report.
class QuietLog : Pinned {
 public:
  QuietLog() {
    if (std::getenv("KITE_TEST_LOG") != nullptr) return;
    dup2(Fd(open("/dev/null", O_WRONLY)).get(), STDERR_FILENO);
  }
  ~QuietLog() { dup2(saved_.get(), STDERR_FILENO); }

 private:
  Fd saved_{dup(STDERR_FILENO)};
};

}  // namespace kite::test
