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
  /// Which of kite's variables it gets. Without a list, all.
  std::optional<std::vector<std::string>> inherited;
  /// Where it runs, unless empty.
  std::string folder;
  /// In place of `max_output_bytes`: hears stdout and stderr, by their numbers, as they come.
  std::function<void(int fd, std::string_view bytes)> on_output;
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
  /// Directly, or as a shell reports it.
  bool died_of(int wanted) const;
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
  struct Pipe {
    int its_number;
    Fd ours;
    std::optional<FdWatch> watch;

    void close() {
      watch.reset();
      ours.close();
    }
  };

  /// Returns the command's end of it.
  Fd open_pipe(Pipe& pipe);
  void read_from(Pipe& pipe);
  void exited(int wait_status);
  void signal_group(int signal) const;

  Loop& loop_;
  std::optional<std::size_t> max_output_bytes_;
  std::function<void(Exit)> on_exit_;
  pid_t pid_ = 0;
  std::function<void(int, std::string_view)> on_output_;
  Pipe output_{STDOUT_FILENO};
  Pipe errors_{STDERR_FILENO};
  Exit exit_;
  std::unique_ptr<Timer> kill_timer_;
};

/// Starts reaping at once rather than at the first child, as PID 1 must for orphans.
void start_reaping(Loop& loop);

}  // namespace kite
