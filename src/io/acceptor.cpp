#include "io/acceptor.hpp"

#include <sys/socket.h>

#include "base/error.hpp"
#include "base/log.hpp"

namespace kite {
namespace {

constexpr Millis kPauseWhenExhausted{1000};

}  // namespace

Acceptor::Acceptor(Loop& loop, Fd listening, std::function<void(Fd)> on_connection)
    : listening_(std::move(listening)),
      on_connection_(std::move(on_connection)),
      watch_(loop, listening_.get(), [this](Readiness) { accept_one(); }),
      resume_timer_(loop.timer([this] { watch_.want({.readable = true}); })) {
  watch_.want({.readable = true});
}

void Acceptor::accept_one() {
  Fd connection(accept4(listening_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (connection) {
    on_connection_(std::move(connection));
  } else if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS) {
    // The connection stays in the kernel's backlog, so asking again at once would spin.
    log::warn("cannot accept a connection: {}", errno_text());
    watch_.want({});
    resume_timer_->start(kPauseWhenExhausted);
  }
}

}  // namespace kite
