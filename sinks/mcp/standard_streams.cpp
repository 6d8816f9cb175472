#include "sinks/mcp/standard_streams.hpp"

#include <fcntl.h>

#include <utility>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "sinks/mcp/rpc.hpp"

namespace kite::mcp {
namespace {

constexpr std::size_t kReadBytes = 64 * kKiB;
/// Reading ahead lets the end of stdin be seen while requests wait their turn.
constexpr std::size_t kMaxUnreadBytes = 1 * kMiB;
constexpr std::size_t kMaxUnwrittenBytes = 1 * kMiB;

/// Returns what `fd` was, and makes `fd` a copy of `replacement`.
std::shared_ptr<const Fd> take_over(int fd, int replacement) {
  auto original = std::make_shared<const Fd>(fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  if (!*original || dup2(replacement, fd) < 0) {
    throw Error("cannot take over stdin and stdout: {}", errno_text());
  }
  return original;
}

}  // namespace

StandardStreams::StandardStreams(Loop& loop)
    : input_(take_over(STDIN_FILENO, open_for_reading("/dev/null").get())),
      output_(take_over(STDOUT_FILENO, STDERR_FILENO)),
      news_timer_(loop.timer([this] {
        // A copy, because the watcher may hand over to another.
        if (const Task callback = on_news_) callback();
      })),
      reader_(loop),
      writer_(loop) {
  read_more();
}

void StandardStreams::watch(Task callback) {
  on_news_ = std::move(callback);
  nudge();
}

void StandardStreams::nudge() {
  if (on_news_ && !news_timer_->active()) news_timer_->start(Millis(0));
}

void StandardStreams::read_more() {
  if (is_reading_ || input_has_ended_ || unread_bytes_ >= kMaxUnreadBytes) return;
  is_reading_ = true;
  reader_.run(
      [input = input_] {
        try {
          return read_some(input->get(), kReadBytes, "stdin");
        } catch (const Error& error) {
          log::warn("{}", error.what());
          return std::string();
        }
      },
      [this](const std::string& bytes) {
        is_reading_ = false;
        input_has_ended_ = bytes.empty();
        take(input_has_ended_ ? "\n" : std::string_view(bytes));
        read_more();
        nudge();
      });
}

void StandardStreams::take(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t newline = bytes.find('\n');
    partial_ += bytes.substr(0, std::min(newline, kMaxMessageBytes + 1 - partial_.size()));
    if (newline == std::string_view::npos) return;
    end_line();
    bytes.remove_prefix(newline + 1);
  }
}

void StandardStreams::end_line() {
  std::string line = std::exchange(partial_, {});
  if (line.size() <= kMaxMessageBytes && trim(line).empty()) return;
  unread_bytes_ += line.size();
  lines_.push_back(std::move(line));
}

void StandardStreams::drop_line() {
  unread_bytes_ -= lines_.front().size();
  lines_.pop_front();
  read_more();
}

void StandardStreams::write_line(std::string line) {
  if (output_is_broken_) return;
  line += '\n';
  const std::size_t size = line.size();
  unwritten_bytes_ += size;
  writer_.run([output = output_, line = std::move(line)] { return write_all(output->get(), line); },
              [this, size](int error) {
                unwritten_bytes_ -= size;
                if (error != 0 && !std::exchange(output_is_broken_, true) && error != EPIPE) {
                  log::warn("cannot write to stdout: {}", errno_text(error));
                }
                nudge();
              });
}

bool StandardStreams::is_clogged() const { return unwritten_bytes_ >= kMaxUnwrittenBytes; }

}  // namespace kite::mcp
