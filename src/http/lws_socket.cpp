#include "http/lws_socket.hpp"

#include <utility>

namespace kite {
namespace {

/// So that one fast peer does not keep the loop from the others.
constexpr int kMaxWritesPerTurn = 64;

bool write_frame(lws* connection, std::string_view payload, int kind) {
  std::string frame(LWS_PRE, '\0');
  frame += payload;
  return lws_write(connection, reinterpret_cast<unsigned char*>(&frame[LWS_PRE]), payload.size(),
                   static_cast<lws_write_protocol>(kind)) >= 0;
}

}  // namespace

LwsSocket::LwsSocket(Loop& loop, Fd socket, const std::string& request,
                     std::size_t max_message_bytes, Listener& listener)
    : context_(loop.service<LwsContext>()),
      listener_(listener),
      end_timer_(loop.timer([this] { ended(); })),
      flow_timer_(loop.timer([this] {
        if (opened_ && connection_ != nullptr) lws_rx_flow_control(connection_, paused_ ? 0 : 1);
      })),
      close_timer_(loop.timer([this] { send_close_frame(); })),
      message_(max_message_bytes) {
  connection_ = context_.adopt(std::move(socket), request, *this);
  if (connection_ == nullptr) end_timer_->start(Millis(0));
}

LwsSocket::~LwsSocket() {
  if (connection_ != nullptr) context_.abandon(connection_);
}

void LwsSocket::send_shared(std::shared_ptr<const std::string> text) {
  outbox_.add(std::move(text));
  want_to_write();
}

void LwsSocket::send_latest(std::string text) {
  // Asking again would cost a system call for each event of a batch.
  if (!outbox_.replace_latest(std::move(text))) want_to_write();
}

void LwsSocket::ping() {
  ping_due_ = true;
  want_to_write();
}

void LwsSocket::set_paused(bool paused) {
  paused_ = paused;
  // Not from inside a callback: the library would have to hold back half of what it has read.
  flow_timer_->start(Millis(0));
}

void LwsSocket::close(int code) {
  own_close_code_ = code;
  set_paused(false);
  want_to_write();
}

void LwsSocket::ended() { listener_.on_closed(peer_close_.code, std::string(peer_close_.reason)); }

bool LwsSocket::handle(lws* connection, lws_callback_reasons reason, void* in, std::size_t length) {
  const std::string_view bytes(static_cast<const char*>(in), in == nullptr ? 0 : length);
  switch (reason) {
    case LWS_CALLBACK_ESTABLISHED:
      opened_ = true;
      if (!outbox_.empty()) want_to_write();
      listener_.on_open();
      return true;
    case LWS_CALLBACK_RECEIVE: receive(connection, bytes); return true;
    case LWS_CALLBACK_RECEIVE_PONG: listener_.on_activity(); return true;
    case LWS_CALLBACK_SERVER_WRITEABLE: return write_some(connection);
    case LWS_CALLBACK_WS_PEER_INITIATED_CLOSE: peer_close_ = PeerClose::read(bytes); return true;
    case LWS_CALLBACK_CLOSED:
    case LWS_CALLBACK_WSI_DESTROY:
      lws_set_opaque_user_data(connection, nullptr);
      connection_ = nullptr;
      end_timer_->start(Millis(0));
      return true;
    default: return true;
  }
}

void LwsSocket::receive(lws* connection, std::string_view piece) {
  listener_.on_activity();
  message_.append(piece);
  if (lws_is_final_fragment(connection) != 0 && lws_remaining_packet_payload(connection) == 0) {
    listener_.on_message(message_.take());
  }
}

void LwsSocket::want_to_write() const {
  if (opened_ && connection_ != nullptr) lws_callback_on_writable(connection_);
}

bool LwsSocket::write_fragment(lws* connection) {
  const auto [bytes, is_first, is_last] = outbox_.front();
  if (!write_frame(connection, bytes, lws_write_ws_flags(LWS_WRITE_TEXT, is_first, is_last))) {
    return false;
  }
  outbox_.pop();
  return true;
}

bool LwsSocket::write_some(lws* connection) {
  for (int writes = 0; writes < kMaxWritesPerTurn && lws_partial_buffered(connection) == 0;
       ++writes) {
    if (outbox_.empty()) listener_.on_drained();
    if (!outbox_.empty()) {
      if (!write_fragment(connection)) return false;
    } else if (std::exchange(ping_due_, false)) {
      if (!write_frame(connection, "kite", LWS_WRITE_PING)) return false;
    } else {
      if (own_close_code_) close_timer_->start(Millis(0));
      return true;
    }
  }
  want_to_write();
  return true;
}

/// Closing by a callback's result would skip the close frame on a libuv loop.
void LwsSocket::send_close_frame() {
  if (connection_ == nullptr || !own_close_code_) return;
  lws_close_reason(connection_, static_cast<lws_close_status>(*own_close_code_), nullptr, 0);
  own_close_code_.reset();
  lws_set_timeout(connection_, PENDING_TIMEOUT_USER_OK, LWS_TO_KILL_SYNC);
}

}  // namespace kite
