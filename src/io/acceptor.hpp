#pragma once

#include <functional>
#include <memory>

#include "base/fd.hpp"
#include "io/watch.hpp"

namespace kite {

/// Hands over the connections of a listening socket, each non-blocking.
class Acceptor : Pinned {
 public:
  Acceptor(Loop& loop, Fd listening, std::function<void(Fd)> on_connection);

  int fd() const { return listening_.get(); }

 private:
  void accept_one();

  Fd listening_;
  std::function<void(Fd)> on_connection_;
  FdWatch watch_;
  std::unique_ptr<Timer> resume_timer_;
};

}  // namespace kite
