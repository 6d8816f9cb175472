#include "base/log.hpp"

#include <array>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/files.hpp"
#include "base/limits.hpp"
#include "base/time.hpp"
#include "base/utf8.hpp"

namespace kite::log {
namespace {

constexpr std::size_t kMaxLineBytes = 2 * kKiB;
constexpr std::size_t kMaxBacklogBytes = 1 * kMiB;
constexpr std::chrono::seconds kFlushWait{1};

struct Backlog {
  std::mutex mutex;
  std::condition_variable changed;
  std::string lines;
  std::size_t dropped = 0;
  bool wanted = false;
  bool running = false;
};

/// Never freed: the writer may still be stuck in a write when the process ends.
Backlog& backlog() {
  static auto* const instance = new Backlog;
  return *instance;
}

std::string format_line(Level level, std::string_view text) {
  constexpr std::array<std::string_view, 4> kNames{"DEBUG", "INFO", "WARN", "ERROR"};
  return fmt::format("{} {} {}\n", format_time(wall_time()),
                     kNames.at(static_cast<std::size_t>(level)),
                     printable(clip(text, kMaxLineBytes)));
}

void write_backlog() {
  Backlog& state = backlog();
  std::unique_lock lock(state.mutex);
  while (state.wanted || !state.lines.empty()) {
    state.changed.wait(lock, [&] { return !state.wanted || !state.lines.empty(); });
    std::string lines = std::exchange(state.lines, {});
    if (const std::size_t dropped = std::exchange(state.dropped, 0); dropped > 0) {
      lines += format_line(Level::warn,
                           fmt::format("{} log lines were dropped: stderr was full", dropped));
    }
    lock.unlock();
    write_all(STDERR_FILENO, lines);
    lock.lock();
  }
  state.running = false;
  state.changed.notify_all();
}

}  // namespace

bool enabled(Level level) { return level >= Level::info; }

void write(Level level, std::string_view text) {
  if (!enabled(level)) return;
  const std::string line = format_line(level, text);
  Backlog& state = backlog();
  const std::lock_guard lock(state.mutex);
  if (!state.running) {
    write_all(STDERR_FILENO, line);
  } else if (state.lines.size() > kMaxBacklogBytes) {
    ++state.dropped;
  } else {
    state.lines += line;
    state.changed.notify_all();
  }
}

Background::Background() {
  Backlog& state = backlog();
  const std::lock_guard lock(state.mutex);
  state.wanted = true;
  if (!std::exchange(state.running, true)) std::thread(write_backlog).detach();
}

Background::~Background() {
  Backlog& state = backlog();
  std::unique_lock lock(state.mutex);
  state.wanted = false;
  state.changed.notify_all();
  state.changed.wait_for(lock, kFlushWait, [&] { return !state.running; });
}

}  // namespace kite::log
