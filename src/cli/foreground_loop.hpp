#pragma once

#include <csignal>

#include "base/error.hpp"
#include "io/watch.hpp"

namespace kite::cli {

/// A loop whose `run` throws at a signal, so that commands running in groups of their own end with
/// kite.
class ForegroundLoop : Pinned {
 public:
  ForegroundLoop() : on_term_(loop, SIGTERM, interrupt), on_interrupt_(loop, SIGINT, interrupt) {}

  Loop loop;

 private:
  [[noreturn]] static void interrupt() { throw Error("interrupted"); }

  SignalWatch on_term_;
  SignalWatch on_interrupt_;
};

}  // namespace kite::cli
