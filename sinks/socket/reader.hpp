#pragma once

#include <cstdint>
#include <deque>
#include <string_view>

#include <span>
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

  /// Writes what it can of a piece from the front of `lines`, which start at the line numbered
  /// `lines_written()`. Returns true once that piece is whole.
  bool write(std::span<const std::string_view> lines);

  std::uint64_t lines_written() const { return lines_written_; }
  std::uint64_t lines_read() const { return lines_read_; }
  bool has_left() const { return has_left_; }

 private:
  struct Piece {
    std::size_t lines = 0;
    /// What the kernel charged for it. Never more than the truth.
    std::size_t cost = 0;
  };

  std::size_t lines_for_piece(std::span<const std::string_view> lines) const;
  std::size_t charged_bytes() const;
  void discard_input() const;

  Fd socket_;
  std::uint64_t first_line_;
  std::uint64_t lines_read_;
  std::uint64_t lines_written_;
  /// Those that are written whole, and may be unread.
  std::deque<Piece> unread_;
  std::size_t unread_cost_ = 0;
  Piece partial_;
  std::size_t partial_bytes_ = 0;
  std::size_t charged_ = 0;
  std::size_t max_charged_ = 0;
  bool hung_up_ = false;
  bool has_left_ = false;
  SocketActivityWatch watch_;
};

}  // namespace kite
