#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/fd.hpp"
#include "io/watch.hpp"

namespace kite {

/// A connected socket with a buffer for what the peer has not taken yet.
class Stream : Pinned {
 public:
  /// Each of these may destroy the stream. None is called from inside `write`.
  struct Listener {
    std::function<void(std::string_view bytes)> on_data;
    /// The peer will send no more, or the connection broke.
    Task on_end;
    /// All that was written has gone out, or never will.
    Task on_drained;
  };

  Stream(Loop& loop, Fd socket, Listener listener);

  void write(std::string_view bytes);
  /// The same, but tries the socket first. If that takes it all, `on_drained` is not called.
  void write_at_once(std::string_view bytes);
  /// Just before closing: sends as much as the socket takes at once, and reports nothing.
  void send_last();
  void set_reading(bool reading);
  /// Once nothing is unsent: tells the peer that no more will come.
  void end_writing();
  /// Another descriptor of the socket, for whoever takes it over.
  Fd duplicate() const;
  std::size_t unsent_bytes() const { return unsent_.size() - sent_; }

 private:
  void read_some();
  void send_some();
  void update_watch();

  Fd socket_;
  Listener listener_;
  std::string unsent_;
  std::size_t sent_ = 0;
  bool reading_ = true;
  FdWatch watch_;
};

}  // namespace kite
