#pragma once

#include <deque>
#include <memory>
#include <string>

#include "base/fd.hpp"
#include "io/worker.hpp"

namespace kite::mcp {

/// The process's stdin and stdout, as lines. It moves both to private descriptors, so that neither
/// a child nor a library can touch the protocol. Threads do the reading and writing, because a file
/// cannot be polled, and making a terminal or a pipe non-blocking would affect all who share it.
/// A service of the loop.
class StandardStreams : Pinned {
 public:
  explicit StandardStreams(Loop& loop);

  /// `callback` runs, later, whenever a line has come, something was written, or a stream ended.
  void watch(Task callback);
  /// Has it run soon in any case.
  void nudge();

  /// Null if there is none yet. A line over `kMaxMessageBytes` is cut just past that length.
  const std::string* next_line() const { return lines_.empty() ? nullptr : &lines_.front(); }
  void drop_line();
  /// No more lines will come than those that are here.
  bool input_has_ended() const { return input_has_ended_; }

  void write_line(std::string line);
  /// So much is unwritten that no more should be made.
  bool is_clogged() const;
  bool is_flushed() const { return unwritten_bytes_ == 0; }
  bool output_is_broken() const { return output_is_broken_; }

 private:
  void read_more();
  void take(std::string_view bytes);
  void end_line();

  std::shared_ptr<const Fd> input_;
  std::shared_ptr<const Fd> output_;
  Task on_news_;
  std::unique_ptr<Timer> news_timer_;

  std::string partial_;
  std::deque<std::string> lines_;
  std::size_t unread_bytes_ = 0;
  bool is_reading_ = false;
  bool input_has_ended_ = false;

  std::size_t unwritten_bytes_ = 0;
  bool output_is_broken_ = false;

  Worker reader_;
  Worker writer_;
};

}  // namespace kite::mcp
