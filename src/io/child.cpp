#include "io/child.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <map>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"

namespace kite {
namespace {

constexpr Millis kTerminateGrace{1000};
constexpr std::size_t kMaxPipedBytes = 1 * kMiB;

/// Waits for children. libuv's own spawn would give them sockets for stdin, which `/dev/stdin`
/// cannot open, and would leave the orphans of PID 1 as zombies.
class Reaper : Pinned {
 public:
  explicit Reaper(Loop& loop) : watch_(loop, SIGCHLD, [this] { reap(); }) {}

  void expect(pid_t pid, std::function<void(int)> on_exit) { waiting_[pid] = std::move(on_exit); }

 private:
  void reap() {
    // Only PID 1 takes every child: a plugin may be waiting for one of its own.
    std::vector<pid_t> wanted;
    if (getpid() == 1) wanted.push_back(-1);
    for (const auto& entry : waiting_) wanted.push_back(entry.first);
    for (const pid_t which : wanted) {
      int status = 0;
      for (pid_t pid = 0; (pid = waitpid(which, &status, WNOHANG)) > 0;) {
        const auto entry = waiting_.extract(pid);
        if (entry && entry.mapped()) entry.mapped()(status);
      }
    }
  }

  SignalWatch watch_;
  std::map<pid_t, std::function<void(int)>> waiting_;
};

std::pair<Fd, Fd> make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw Error("cannot make a pipe: {}", errno_text());
  return {Fd(ends[0]), Fd(ends[1])};
}

/// An unused pipe, by which the kernel kills a process group even if kite itself is killed: when
/// one end is closed, the other signals its owner. Unlike PR_SET_PDEATHSIG, it reaches the group.
class Lifeline {
 public:
  void tie_to_group(pid_t group) const {
    // Either end may be the first to close.
    for (const int end : {ends_.first.get(), ends_.second.get()}) {
      fcntl(end, F_SETOWN, -group);
      fcntl(end, F_SETSIG, SIGKILL);
      fcntl(end, F_SETFL, O_ASYNC);
    }
  }

 private:
  std::pair<Fd, Fd> ends_ = make_pipe();
};

/// A descriptor that gives `bytes` and then ends. They are all in it before the command starts, so
/// the command gets them whole even if kite dies, and need not read them at all.
Fd filled_input(std::string_view bytes) {
  // A pipe where they fit, because some scripts ask whether stdin is one.
  auto [reading, writing] = make_pipe();
  if (bytes.size() <= kMaxPipedBytes &&
      fcntl(writing.get(), F_SETPIPE_SZ, static_cast<int>(bytes.size())) >=
          static_cast<int>(bytes.size()) &&
      write_all(writing.get(), bytes) == 0) {
    return std::move(reading);
  }
  Fd file(memfd_create("kite-event", MFD_CLOEXEC));
  if (!file || write_all(file.get(), bytes) != 0 || lseek(file.get(), 0, SEEK_SET) != 0) {
    throw Error("cannot prepare a command's input: {}", errno_text());
  }
  return file;
}

std::vector<std::string> environment_for(const Command& command) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('='));
    const bool is_outdated = name == "PWD" && !command.folder.empty();
    if (!is_outdated && (!command.inherited || is_one_of(name, *command.inherited)))
      entries.emplace_back(text);
  }
  for (const auto& [name, value] : command.variables) {
    const std::string prefix = name + "=";
    std::erase_if(entries, [&](const std::string& entry) { return entry.starts_with(prefix); });
    entries.push_back(prefix + value);
  }
  return entries;
}

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

pid_t spawn(Command& command, const Fd& input, const Fd& output, const Fd& errors) {
  std::vector<std::string> variables = environment_for(command);
  const std::vector<char*> envp = pointers_to(variables);
  const std::vector<char*> argv = pointers_to(command.arguments);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.get(), STDIN_FILENO);
  if (output) posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  if (errors) posix_spawn_file_actions_adddup2(&actions, errors.get(), STDERR_FILENO);
  if (!command.folder.empty())
    posix_spawn_file_actions_addchdir_np(&actions, command.folder.c_str());
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);

  // kite ignores SIGPIPE, and a command must not inherit that.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);

  pid_t pid = 0;
  const int error = posix_spawnp(&pid, argv[0], &actions, &attributes, argv.data(), envp.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw Error("cannot start {}: {}", argv[0], errno_text(error));
  return pid;
}

}  // namespace

void start_reaping(Loop& loop) { loop.service<Reaper>(); }

bool Exit::died_of(int wanted) const {
  constexpr int kShellSignalBase = 128;
  return signal == wanted || status == kShellSignalBase + wanted;
}

std::string Exit::describe() const {
  return status ? fmt::format("exit status {}", *status)
                : fmt::format("killed by signal {}", signal);
}

Child::Child(Loop& loop, Command command, std::function<void(Exit)> on_exit)
    : loop_(loop),
      max_output_bytes_(command.max_output_bytes),
      on_exit_(std::move(on_exit)),
      on_output_(command.on_output) {
  auto& reaper = loop.service<Reaper>();
  const Fd its_output = max_output_bytes_ || on_output_ ? open_pipe(output_) : Fd();
  const Fd its_errors = on_output_ ? open_pipe(errors_) : Fd();
  // Nobody would hear it once kite is gone, and a restart would begin the same work beside it.
  const auto lifeline = on_output_ ? std::make_shared<Lifeline>() : nullptr;
  pid_ = spawn(command, filled_input(command.input), its_output, its_errors);
  if (lifeline) lifeline->tie_to_group(pid_);
  reaper.expect(pid_, [this, lifeline](int status) { exited(status); });
}

Child::~Child() {
  if (pid_ == 0) return;
  signal_group(SIGKILL);
  loop_.service<Reaper>().expect(pid_, nullptr);
}

void Child::terminate() {
  if (pid_ == 0 || kill_timer_) return;
  signal_group(SIGTERM);
  kill_timer_ = loop_.timer([this] { signal_group(SIGKILL); });
  kill_timer_->start(kTerminateGrace);
}

void Child::signal_group(int signal) const {
  if (pid_ != 0) kill(-pid_, signal);
}

Fd Child::open_pipe(Pipe& pipe) {
  Fd theirs;
  std::tie(pipe.ours, theirs) = make_pipe();
  pipe.watch.emplace(loop_, pipe.ours.get(), [this, &pipe](Readiness) { read_from(pipe); });
  pipe.watch->want({.readable = true});
  return theirs;
}

void Child::read_from(Pipe& pipe) {
  // As much as a pipe can hold, so that a command that never stops printing cannot keep the loop.
  constexpr int kMaxReads = 16;
  std::array<char, 64 * kKiB> buffer;
  for (int reads = 0; pipe.ours && reads < kMaxReads; ++reads) {
    const ssize_t count = read(pipe.ours.get(), buffer.data(), buffer.size());
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
    const std::string_view bytes(buffer.data(),
                                 static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    if (!on_output_) {
      exit_.output += bytes;
      exit_.output_too_large = exit_.output.size() > max_output_bytes_;
    } else if (!bytes.empty()) {
      on_output_(pipe.its_number, bytes);
    }
    if (exit_.output_too_large) signal_group(SIGKILL);
    if (bytes.empty() || exit_.output_too_large) pipe.close();
  }
}

void Child::exited(int wait_status) {
  if (kill_timer_ || max_output_bytes_ || on_output_) signal_group(SIGKILL);
  pid_ = 0;
  for (Pipe* pipe : {&output_, &errors_}) {
    read_from(*pipe);
    pipe->close();
  }
  if (WIFEXITED(wait_status)) exit_.status = WEXITSTATUS(wait_status);
  if (WIFSIGNALED(wait_status)) exit_.signal = WTERMSIG(wait_status);
  std::exchange(on_exit_, nullptr)(std::move(exit_));
}

}  // namespace kite
