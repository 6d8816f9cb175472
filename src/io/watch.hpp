#pragma once

#include <functional>
#include <memory>

#include "base/fd.hpp"
#include "io/loop.hpp"

/// Unless it says otherwise, each of these may be destroyed from inside its own callback.
namespace kite {

struct Readiness {
  bool readable = false;
  bool writable = false;
};

/// Calls back for as long as a descriptor is ready. An error counts as ready both ways, so that the
/// next read or write finds it. It makes the descriptor non-blocking, and must go before it closes.
class FdWatch : Pinned {
 public:
  FdWatch(Loop& loop, int fd, std::function<void(Readiness)> callback);
  ~FdWatch();

  void want(Readiness wanted);

 private:
  class Handle;
  std::unique_ptr<Handle> handle_;
};

/// Calls back once each time something happens on a socket: data arrives, the peer reads some of
/// what was sent, or it hangs up.
class SocketActivityWatch : Pinned {
 public:
  SocketActivityWatch(Loop& loop, int socket, std::function<void(bool hung_up)> callback);

 private:
  Fd epoll_;
  FdWatch watch_;
};

/// Like FdWatch, for descriptors that a library opens and closes: they come and go at little cost,
/// and one may close before it is forgotten. The callback must bear with a call for one that is
/// gone, and must not destroy this object.
class FdSetWatch : Pinned {
 public:
  FdSetWatch(Loop& loop, std::function<void(int fd, Readiness)> callback);

  void want(int fd, Readiness wanted);
  void forget(int fd);

 private:
  Fd epoll_;
  FdWatch watch_;
};

class SignalWatch : Pinned {
 public:
  SignalWatch(Loop& loop, int signal, Task callback);
  ~SignalWatch();

 private:
  class Handle;
  std::unique_ptr<Handle> handle_;
};

}  // namespace kite
