#pragma once

#include <cstdint>
#include <deque>
#include <string_view>

#include "io/watch.hpp"

namespace kite {

/// A consumer of a Unix socket, and how many lines it has really read. The kernel charges the
/// sender for each piece until the piece is read, so what is still charged tells what is unread.
class SocketReader : Pinned {
 public:
  /// Lines are numbered by the caller; this consumer starts at `first_line`.
  SocketReader(Loop& loop, Fd socket, std::uint64_t first_line, Task on_activity);

  /// Brings `lines_read` and `has_left` up to date.
  void look();

  /// Writes what it can of the line numbered `lines_written()`. Returns true once that is whole.
  bool write(std::string_view line);

  std::uint64_t lines_written() const { return lines_read_ + unread_costs_.size(); }
  std::uint64_t lines_read() const { return lines_read_; }
  bool has_left() const { return has_left_; }

 private:
  std::size_t charged_bytes() const;
  void discard_input() const;

  Fd socket_;
  std::uint64_t first_line_;
  std::uint64_t lines_read_;
  /// What the kernel charged for each whole line that may be unread. Never more than the truth.
  std::deque<std::size_t> unread_costs_;
  std::size_t unread_cost_ = 0;
  std::size_t partial_bytes_ = 0;
  std::size_t partial_cost_ = 0;
  std::size_t charged_ = 0;
  std::size_t max_charged_ = 0;
  bool hung_up_ = false;
  bool has_left_ = false;
  SocketActivityWatch watch_;
};

}  // namespace kite
