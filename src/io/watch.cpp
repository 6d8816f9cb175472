#include "io/watch.hpp"

#include <sys/epoll.h>

#include <array>
#include <span>

#include "io/uv_handle.hpp"

namespace kite {
namespace {

constexpr int kMaxReadyAtOnce = 64;

Fd new_epoll() {
  Fd epoll(epoll_create1(EPOLL_CLOEXEC));
  if (!epoll) throw Error("cannot watch sockets: {}", errno_text());
  return epoll;
}

/// libuv only watches levels, so edges come from an epoll instance of our own that it watches.
Fd watch_edges(int socket) {
  Fd epoll = new_epoll();
  epoll_event wanted{EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, {}};
  if (epoll_ctl(epoll.get(), EPOLL_CTL_ADD, socket, &wanted) != 0) {
    throw Error("cannot watch a socket: {}", errno_text());
  }
  return epoll;
}

}  // namespace

class FdWatch::Handle : public UvHandle<uv_poll_t, Readiness> {
 public:
  using UvHandle::UvHandle;
  int events = 0;
};

FdWatch::FdWatch(Loop& loop, int fd, std::function<void(Readiness)> callback)
    : handle_(std::make_unique<Handle>(
          loop, std::move(callback),
          [fd](uv_loop_t* native, uv_poll_t* poll) { return uv_poll_init(native, poll, fd); })) {}

FdWatch::~FdWatch() = default;

void FdWatch::want(Readiness wanted) {
  const int events = (wanted.readable ? UV_READABLE : 0) | (wanted.writable ? UV_WRITABLE : 0);
  if (events == handle_->events && uv_is_active(handle_->base()) != 0) return;
  handle_->events = events;
  check_uv(uv_poll_start(handle_->get(), events,
                         [](uv_poll_t* poll, int status, int ready) {
                           Handle::call(poll, {status < 0 || (ready & UV_READABLE) != 0,
                                               status < 0 || (ready & UV_WRITABLE) != 0});
                         }),
           "watch a descriptor");
}

SocketActivityWatch::SocketActivityWatch(Loop& loop, int socket,
                                         std::function<void(bool hung_up)> callback)
    : epoll_(watch_edges(socket)),
      watch_(loop, epoll_.get(), [epoll = epoll_.get(), callback = std::move(callback)](Readiness) {
        epoll_event event{};
        if (epoll_wait(epoll, &event, 1, 0) == 1) {
          callback((event.events & (EPOLLHUP | EPOLLERR)) != 0);
        }
      }) {
  watch_.want({.readable = true});
}

FdSetWatch::FdSetWatch(Loop& loop, std::function<void(int, Readiness)> callback)
    : epoll_(new_epoll()),
      watch_(loop, epoll_.get(), [epoll = epoll_.get(), callback = std::move(callback)](Readiness) {
        std::array<epoll_event, kMaxReadyAtOnce> ready;
        const int count = epoll_wait(epoll, ready.data(), kMaxReadyAtOnce, 0);
        for (const epoll_event& one :
             std::span(ready).first(static_cast<std::size_t>(std::max(count, 0)))) {
          const bool has_failed = (one.events & (EPOLLERR | EPOLLHUP)) != 0;
          callback(one.data.fd, {has_failed || (one.events & EPOLLIN) != 0,
                                 has_failed || (one.events & EPOLLOUT) != 0});
        }
      }) {
  watch_.want({.readable = true});
}

void FdSetWatch::want(int fd, Readiness wanted) {
  epoll_event event{(wanted.readable ? EPOLLIN : 0U) | (wanted.writable ? EPOLLOUT : 0U),
                    {.fd = fd}};
  if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) == 0) return;
  if (errno != EEXIST || epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, fd, &event) != 0) {
    throw Error("cannot watch a socket: {}", errno_text());
  }
}

void FdSetWatch::forget(int fd) { epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr); }

class SignalWatch::Handle : public UvHandle<uv_signal_t> {
 public:
  using UvHandle::UvHandle;
};

SignalWatch::SignalWatch(Loop& loop, int signal, Task callback)
    : handle_(std::make_unique<Handle>(loop, std::move(callback), uv_signal_init)) {
  check_uv(uv_signal_start(
               handle_->get(), [](uv_signal_t* native, int) { Handle::call(native); }, signal),
           "watch for a signal");
}

SignalWatch::~SignalWatch() = default;

}  // namespace kite
