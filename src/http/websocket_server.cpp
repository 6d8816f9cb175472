#include "http/websocket_server.hpp"

#include <fmt/format.h>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "http/lws_socket.hpp"

namespace kite {
namespace {

constexpr std::size_t kKeyBytes = 16;

}  // namespace

std::optional<ServerResponse> refusal_of_upgrade(const ServerRequest& request) {
  const std::string_view key = find_header(request.headers, "sec-websocket-key");
  if (request.method == "GET" && to_lower(find_header(request.headers, "upgrade")) == "websocket" &&
      find_header(request.headers, "sec-websocket-version") == "13" &&
      from_base64(key).value_or("").size() == kKeyBytes) {
    return std::nullopt;
  }
  ServerResponse refusal = ServerResponse::error(
      426, "expected a WebSocket handshake; a reverse proxy must pass Upgrade on");
  refusal.headers.insert(refusal.headers.end(),
                         {{"upgrade", "websocket"}, {"sec-websocket-version", "13"}});
  return refusal;
}

std::unique_ptr<WebSocket> accept_websocket(Loop& loop, const ServerRequest& request,
                                            Responder& responder, std::size_t max_message_bytes,
                                            WebSocket::Listener& listener) {
  // The library is given a request of our own making, so that it never parses a stranger's.
  const std::string own_request = fmt::format(
      "GET /ws HTTP/1.1\r\nHost: kite\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
      "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: {}\r\n\r\n",
      find_header(request.headers, "sec-websocket-key"));
  return std::make_unique<LwsSocket>(loop, responder.take_socket(), own_request, max_message_bytes,
                                     listener);
}

}  // namespace kite
