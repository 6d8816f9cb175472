#include <deque>

#include "base/crypto.hpp"
#include "base/error.hpp"
#include "base/limits.hpp"
#include "io/lws_context.hpp"
#include "io/resolver.hpp"
#include "io/websocket.hpp"
#include "io/worker.hpp"

namespace kite {
namespace {

/// How long one address of several may stay silent before the next is tried.
constexpr Millis kAddressPatience{3000};
constexpr std::size_t kTailBytes = 4 * kKiB;
constexpr unsigned kSwitchingProtocols = 101;

void append(WebSocketMessage& message, std::string_view piece, std::size_t max_bytes) {
  message.size += piece.size();
  if (message.size <= max_bytes) {
    message.bytes += piece;
    return;
  }
  if (message.tail.empty()) {
    message.tail =
        message.bytes.substr(message.bytes.size() - std::min(message.bytes.size(), kTailBytes));
    std::string(message.bytes, 0, kOversizedSampleBytes).swap(message.bytes);
  }
  message.tail += piece;
  message.tail.erase(0, message.tail.size() - std::min(message.tail.size(), kTailBytes));
}

bool write_frame(lws* connection, std::string_view payload, lws_write_protocol kind) {
  std::string frame(LWS_PRE, '\0');
  frame += payload;
  return lws_write(connection, reinterpret_cast<unsigned char*>(&frame[LWS_PRE]), payload.size(),
                   kind) >= 0;
}

class Client final : public WebSocket, LwsPeer {
 public:
  Client(Loop& loop, WebSocketTarget target, Listener& listener)
      : context_(loop.service<LwsContext>()),
        target_(std::move(target)),
        proxy_(proxy_for(target_.url)),
        listener_(listener),
        advance_timer_(loop.timer([this] { advance(); })),
        flow_timer_(loop.timer([this] { apply_flow(); })),
        close_timer_(loop.timer([this] { send_close_frame(); })) {
    if (!target_.url.credentials.empty() && find_header(target_.headers, "authorization").empty()) {
      target_.headers.emplace_back("authorization", "Basic " + to_base64(target_.url.credentials));
    }
    // libwebsockets would look the name up on the loop, so it only ever sees numbers.
    resolver_.emplace(loop).run([host = first_hop().host] { return resolve(host); },
                                [this](const Resolved& resolved) {
                                  untried_.assign(resolved.addresses.begin(),
                                                  resolved.addresses.end());
                                  reason_ = resolved.error;
                                  advance_timer_->start(Millis(0));
                                });
  }

  ~Client() override { drop_connection(); }

  void send(std::string text) override {
    outbox_.push_back(std::move(text));
    want_to_write();
  }

  void send_latest(std::string text) override {
    latest_ = std::move(text);
    want_to_write();
  }

  void ping() override {
    ping_due_ = true;
    want_to_write();
  }

  void set_paused(bool paused) override {
    paused_ = paused;
    // Not from inside a callback: the library would have to hold back half of what it has read.
    flow_timer_->start(Millis(0));
  }

  void close() override {
    closing_ = true;
    set_paused(false);
    want_to_write();
  }

 private:
  const Url& first_hop() const { return proxy_ ? *proxy_ : target_.url; }

  void drop_connection() {
    if (connection_ != nullptr) context_.abandon(std::exchange(connection_, nullptr));
  }

  /// Tries the next address, or reports the end.
  void advance() {
    resolver_.reset();
    drop_connection();
    if (opened_ || untried_.empty()) {
      if (reason_.empty()) {
        reason_ = opened_ ? "the connection was closed"
                          : fmt::format("cannot connect to {}{}", proxy_ ? "the proxy " : "",
                                        first_hop().authority());
      }
      listener_.on_closed(close_code_, std::string(reason_));
      return;
    }
    const std::string address = std::move(untried_.front());
    untried_.pop_front();
    if (!untried_.empty()) advance_timer_->start(kAddressPatience);
    connect_to(address);
  }

  void connect_to(const std::string& address) {
    const Url& url = target_.url;
    std::string proxy;
    if (proxy_) {
      if (!proxy_->credentials.empty()) proxy = proxy_->credentials + "@";
      proxy += join_host_port(address, proxy_->port);
    }
    const std::string authority = url.authority();
    lws_client_connect_info info{};
    info.context = context_.get();
    info.vhost = context_.client_host(url.secure(), proxy);
    info.address = proxy_ ? url.host.c_str() : address.c_str();
    info.port = url.port;
    info.host = authority.c_str();
    info.path = url.path_and_query.c_str();
    info.ssl_connection = LCCSCF_HTTP_NO_FOLLOW_REDIRECT | (url.secure() ? LCCSCF_USE_SSL : 0);
    info.alpn = "http/1.1";
    info.protocol = target_.subprotocol.empty() ? nullptr : target_.subprotocol.c_str();
    info.local_protocol_name = LwsContext::kProtocolName;
    info.opaque_user_data = static_cast<LwsPeer*>(this);
    connection_ = lws_client_connect_via_info(&info);
    if (connection_ == nullptr) advance_timer_->start(Millis(0));
  }

  bool handle(lws* connection, lws_callback_reasons reason, void* user, void* in,
              std::size_t length) override {
    const std::string_view bytes(static_cast<const char*>(in), in == nullptr ? 0 : length);
    switch (reason) {
      case LWS_CALLBACK_OPENSSL_PERFORM_SERVER_CERT_VERIFICATION:
        if (length == 0) note_bad_certificate(static_cast<X509_STORE_CTX*>(user));
        return length != 0;
      case LWS_CALLBACK_CLIENT_APPEND_HANDSHAKE_HEADER:
        advance_timer_->stop();
        return add_headers(connection, static_cast<unsigned char**>(in), length);
      case LWS_CALLBACK_CLIENT_ESTABLISHED:
        opened_ = true;
        reason_.clear();
        listener_.on_open();
        return true;
      case LWS_CALLBACK_CLIENT_RECEIVE: receive(connection, bytes); return true;
      case LWS_CALLBACK_CLIENT_RECEIVE_PONG: listener_.on_activity(); return true;
      case LWS_CALLBACK_CLIENT_WRITEABLE: return write_one(connection);
      case LWS_CALLBACK_WS_PEER_INITIATED_CLOSE: note_close_frame(bytes); return true;
      case LWS_CALLBACK_CLIENT_CONNECTION_ERROR: note_failure(connection, bytes); [[fallthrough]];
      case LWS_CALLBACK_CLIENT_CLOSED:
      case LWS_CALLBACK_WSI_DESTROY:
        lws_set_opaque_user_data(connection, nullptr);
        connection_ = nullptr;
        advance_timer_->start(Millis(0));
        return true;
      default: return true;
    }
  }

  void note_bad_certificate(X509_STORE_CTX* store) {
    reason_ = fmt::format("the server's certificate was refused: {}",
                          X509_verify_cert_error_string(X509_STORE_CTX_get_error(store)));
  }

  /// Keeps the first failure that says more than "no connection".
  void note_failure(lws* connection, std::string_view detail) {
    detail = detail.substr(0, detail.find('\0'));
    if (!reason_.empty() || detail.empty() || detail == "Unable to connect" ||
        detail == "closed before established") {
      return;
    }
    const unsigned status =
        detail.starts_with("HS:") ? lws_http_client_http_response(connection) : 0;
    if (status != 0 && status != kSwitchingProtocols) {
      reason_ = fmt::format("the server answered HTTP {} to the WebSocket handshake", status);
    } else if (detail.starts_with("proxy")) {
      reason_ = fmt::format("the proxy {} refused the tunnel", first_hop().authority());
    } else {
      reason_ = fmt::format("the handshake failed ({})", detail);
    }
  }

  void note_close_frame(std::string_view payload) {
    if (payload.size() < 2) return;
    close_code_ =
        static_cast<unsigned char>(payload[0]) * 256 + static_cast<unsigned char>(payload[1]);
    reason_ = fmt::format("the server closed the connection with code {}{}{}", close_code_,
                          payload.size() > 2 ? ": " : "", payload.substr(2));
  }

  bool add_headers(lws* connection, unsigned char** position, std::size_t room) const {
    unsigned char* const end = *position + room;
    for (const auto& [name, value] : target_.headers) {
      const std::string label = name + ":";
      const std::string safe = safe_header_value(value);
      if (lws_add_http_header_by_name(connection,
                                      reinterpret_cast<const unsigned char*>(label.c_str()),
                                      reinterpret_cast<const unsigned char*>(safe.data()),
                                      static_cast<int>(safe.size()), position, end) != 0) {
        return false;
      }
    }
    return true;
  }

  void receive(lws* connection, std::string_view piece) {
    listener_.on_activity();
    append(message_, piece, target_.max_message_bytes);
    if (lws_is_final_fragment(connection) != 0 && lws_remaining_packet_payload(connection) == 0) {
      listener_.on_message(std::exchange(message_, {}));
    }
  }

  void apply_flow() const {
    if (opened_ && connection_ != nullptr) lws_rx_flow_control(connection_, paused_ ? 0 : 1);
  }

  /// Closing by a callback's result would skip the close frame on a libuv loop.
  void send_close_frame() {
    if (connection_ == nullptr || !std::exchange(closing_, false)) return;
    lws_close_reason(connection_, LWS_CLOSE_STATUS_NORMAL, nullptr, 0);
    lws_set_timeout(connection_, PENDING_TIMEOUT_USER_OK, LWS_TO_KILL_SYNC);
  }

  void want_to_write() const {
    if (opened_ && connection_ != nullptr) lws_callback_on_writable(connection_);
  }

  /// The library allows one write for each callback.
  bool write_one(lws* connection) {
    if (outbox_.empty() && !latest_.empty()) outbox_.push_back(std::exchange(latest_, {}));
    bool written = true;
    if (!outbox_.empty()) {
      written = write_frame(connection, outbox_.front(), LWS_WRITE_TEXT);
      outbox_.pop_front();
    } else if (std::exchange(ping_due_, false)) {
      written = write_frame(connection, "kite", LWS_WRITE_PING);
    } else if (closing_) {
      close_timer_->start(Millis(0));
      return true;
    }
    if (!outbox_.empty() || !latest_.empty() || ping_due_ || closing_) want_to_write();
    return written;
  }

  LwsContext& context_;
  WebSocketTarget target_;
  std::optional<Url> proxy_;
  Listener& listener_;
  std::unique_ptr<Timer> advance_timer_;
  std::unique_ptr<Timer> flow_timer_;
  std::unique_ptr<Timer> close_timer_;
  std::optional<Worker> resolver_;
  std::deque<std::string> untried_;
  lws* connection_ = nullptr;
  WebSocketMessage message_;
  std::deque<std::string> outbox_;
  std::string latest_;
  std::string reason_;
  int close_code_ = 0;
  bool opened_ = false;
  bool paused_ = false;
  bool ping_due_ = false;
  bool closing_ = false;
};

}  // namespace

std::unique_ptr<WebSocket> dial_websocket(Loop& loop, WebSocketTarget target,
                                          WebSocket::Listener& listener) {
  return std::make_unique<Client>(loop, std::move(target), listener);
}

}  // namespace kite
