#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/environment.hpp"
#include "base/fd.hpp"
#include "io/watch.hpp"

namespace kite {

struct Command {
  std::vector<std::string> arguments;
  /// Added to kite's own environment.
  Variables variables;
  std::string input;
  /// Collect stdout, up to this size. Otherwise the command inherits it.
  std::optional<std::size_t> max_output_bytes;
};

inline std::vector<std::string> shell_arguments(std::string script) {
  return {"/bin/sh", "-c", std::move(script)};
}

struct Exit {
  /// Nothing if a signal ended it.
  std::optional<int> status;
  int signal = 0;
  std::string output;
  bool output_too_large = false;

  bool succeeded() const { return status == 0 && !output_too_large; }
  /// `exit status 3`, `killed by signal 9`.
  std::string describe() const;
};

/// A running command in a process group of its own. Destroying it before it exits kills the group.
/// A command whose output is collected takes its group with it when it exits: nobody would read
/// what the rest print.
class Child : Pinned {
 public:
  /// Throws an Error if it cannot start. `on_exit` may destroy this object.
  Child(Loop& loop, Command command, std::function<void(Exit)> on_exit);
  ~Child();

  /// Sends the group SIGTERM now, and SIGKILL a second later.
  void terminate();

 private:
  void read_output();
  void close_output();
  void exited(int wait_status);
  void signal_group(int signal) const;

  Loop& loop_;
  std::optional<std::size_t> max_output_bytes_;
  std::function<void(Exit)> on_exit_;
  pid_t pid_ = 0;
  Fd output_;
  std::optional<FdWatch> output_watch_;
  Exit exit_;
  std::unique_ptr<Timer> kill_timer_;
};

/// Starts reaping at once rather than at the first child, as PID 1 must for orphans.
void start_reaping(Loop& loop);

}  // namespace kite
