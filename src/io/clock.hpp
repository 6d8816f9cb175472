#pragma once

#include <functional>
#include <memory>

#include "base/pinned.hpp"
#include "base/time.hpp"

namespace kite {

/// Calls back once for each `start`. It may be destroyed at any time, even from its own callback.
class Timer : Pinned {
 public:
  virtual ~Timer() = default;
  /// Replaces any earlier start. A delay of zero means "once the caller has returned".
  virtual void start(Millis delay) = 0;
  virtual void stop() = 0;
  virtual bool active() const = 0;
};

/// Time, so that tests can move it by hand.
class Clock : Pinned {
 public:
  virtual ~Clock() = default;
  /// The time of day, for what is stored or shown. It can jump.
  virtual Instant now() const = 0;
  /// Time since some fixed moment, for measuring waits. It never jumps.
  virtual Millis uptime() const = 0;
  virtual std::unique_ptr<Timer> timer(std::function<void()> callback) = 0;
};

}  // namespace kite
