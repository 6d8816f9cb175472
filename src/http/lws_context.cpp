#include "http/lws_context.hpp"

#include <array>
#include <utility>

#include "base/error.hpp"
#include "base/limits.hpp"

namespace kite {
namespace {

constexpr std::size_t kReadBytes = 64 * kKiB;
constexpr unsigned kMaxConnections = 4096;
constexpr unsigned kMaxHandshakeBytes = 16 * kKiB;

/// Longer than any deadline of kite's, so that those decide.
constexpr unsigned kLibraryTimeoutSeconds = 60;

/// Without pings of its own: the library would hang up on a link that kite has paused.
constexpr lws_retry_bo_t kNoIdlePolicy{};

}  // namespace

LwsContext::LwsContext(Loop& loop) : loop_(loop), native_loop_(loop.native()) {
  lws_set_log_level(0, nullptr);
  lws_context_creation_info info{};
  info.options = LWS_SERVER_OPTION_LIBUV | LWS_SERVER_OPTION_EXPLICIT_VHOSTS;
  info.port = CONTEXT_PORT_NO_LISTEN;
  info.foreign_loops = &native_loop_;
  info.pcontext = &context_;
  info.user = this;
  info.gid = static_cast<decltype(info.gid)>(-1);
  info.uid = static_cast<decltype(info.uid)>(-1);
  info.pt_serv_buf_size = kReadBytes;
  // Otherwise its tables are sized by the descriptor limit, which is a billion in some containers.
  info.fd_limit_per_thread = kMaxConnections;
  info.max_http_header_data = kMaxHandshakeBytes;
  info.timeout_secs = kLibraryTimeoutSeconds;
  info.retry_and_idle_policy = &kNoIdlePolicy;
  context_ = lws_create_context(&info);
  if (context_ == nullptr) {
    throw Error(
        "cannot start libwebsockets: is its libuv plugin (libwebsockets-evlib-uv) installed?");
  }
}

LwsContext::~LwsContext() {
  // On a foreign loop it goes in stages, between which the loop must close its handles.
  for (int stage = 0; stage < 3 && context_ != nullptr; ++stage) {
    lws_context_destroy(context_);
    loop_.flush_closed_handles();
  }
}

lws_vhost* LwsContext::make_host() {
  static const std::array<lws_protocols, 2> kProtocols{
      {{"kite", dispatch, 0, kReadBytes, 0, nullptr, 0}, {}}};
  lws_context_creation_info info{};
  info.vhost_name = "server";
  info.port = CONTEXT_PORT_NO_LISTEN_SERVER;
  info.protocols = kProtocols.data();
  // An empty address keeps the library from reading http_proxy.
  info.http_proxy_address = "";
  lws_vhost* host = lws_create_vhost(context_, &info);
  if (host == nullptr) throw Error("cannot set up WebSockets");
  return host;
}

lws* LwsContext::adopt(Fd socket, const std::string& request, LwsPeer& peer) {
  if (!socket) return nullptr;
  if (host_ == nullptr) host_ = make_host();
  adopter_ = &peer;
  lws* connection =
      lws_adopt_socket_vhost_readbuf(host_, socket.release(), request.data(), request.size());
  adopter_ = nullptr;
  if (connection != nullptr) lws_set_opaque_user_data(connection, &peer);
  return connection;
}

void LwsContext::abandon(lws* connection) {
  lws_set_opaque_user_data(connection, nullptr);
  if (connection != in_callback_) {
    lws_set_timeout(connection, PENDING_TIMEOUT_USER_OK, LWS_TO_KILL_SYNC);
  }
}

int LwsContext::dispatch(lws* connection, lws_callback_reasons reason, void* /*user*/, void* in,
                         std::size_t length) {
  // These are about a virtual host, and come with a stand-in for a connection.
  if (connection == nullptr || reason == LWS_CALLBACK_PROTOCOL_INIT ||
      reason == LWS_CALLBACK_PROTOCOL_DESTROY) {
    return 0;
  }
  auto& self = *static_cast<LwsContext*>(lws_context_user(lws_get_context(connection)));
  if (reason == LWS_CALLBACK_ESTABLISHED && self.adopter_ != nullptr) {
    lws_set_opaque_user_data(connection, std::exchange(self.adopter_, nullptr));
  }
  auto* peer = static_cast<LwsPeer*>(lws_get_opaque_user_data(connection));
  if (peer == nullptr) return 0;
  lws* const outer = std::exchange(self.in_callback_, connection);
  bool keep = false;
  self.loop_.guard([&] { keep = peer->handle(connection, reason, in, length); });
  self.in_callback_ = outer;
  return keep && lws_get_opaque_user_data(connection) != nullptr ? 0 : -1;
}

}  // namespace kite
