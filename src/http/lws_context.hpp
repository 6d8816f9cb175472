#pragma once

#include <libwebsockets.h>

#include <string>

#include "base/fd.hpp"
#include "io/loop.hpp"

namespace kite {

/// What libwebsockets calls for one connection, through the connection's opaque user data.
class LwsPeer {
 public:
  /// Returns false to close the connection.
  virtual bool handle(lws* connection, lws_callback_reasons reason, void* in,
                      std::size_t length) = 0;

 protected:
  ~LwsPeer() = default;
};

/// libwebsockets on kite's loop, as a server. Get it with `loop.service<LwsContext>()`.
class LwsContext : Pinned {
 public:
  explicit LwsContext(Loop& loop);
  ~LwsContext();

  /// Takes over a socket on which `request` came, and answers it. Null if it cannot.
  lws* adopt(Fd socket, const std::string& request, LwsPeer& peer);

  /// Cuts a connection off from its peer and closes it. Safe from inside its own callback.
  void abandon(lws* connection);

 private:
  static int dispatch(lws* connection, lws_callback_reasons reason, void* user, void* in,
                      std::size_t length);
  lws_vhost* make_host();

  Loop& loop_;
  void* native_loop_;
  lws_context* context_ = nullptr;
  lws_vhost* host_ = nullptr;
  lws* in_callback_ = nullptr;
  /// The library calls back for an adopted socket before it returns the connection.
  LwsPeer* adopter_ = nullptr;
};

}  // namespace kite
