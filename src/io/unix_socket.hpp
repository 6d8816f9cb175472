#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "io/acceptor.hpp"

namespace kite {

struct SocketAccess {
  mode_t mode = 0600;
  /// A name or a number.
  std::optional<std::string> group;
};

/// Listens at a path, and removes the path when destroyed.
class UnixListener : Pinned {
 public:
  /// Replaces a stale socket. Throws an Error for a live one, or for any other file.
  UnixListener(Loop& loop, std::string path, const SocketAccess& access,
               std::function<void(Fd)> on_connection);
  ~UnixListener();

 private:
  std::string path_;
  Acceptor acceptor_;
  ino_t inode_;
};

/// A non-blocking connection, or an empty Fd with `errno` set.
Fd connect_unix(const std::string& path);

}  // namespace kite
