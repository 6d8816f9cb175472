#pragma once

#include <memory>
#include <optional>
#include <string>

#include "http/lws_context.hpp"
#include "http/websocket_buffers.hpp"

namespace kite {

/// An accepted WebSocket, which libwebsockets serves.
class LwsSocket final : public WebSocket, private LwsPeer {
 public:
  /// Takes over a socket on which `request` came.
  LwsSocket(Loop& loop, Fd socket, const std::string& request, std::size_t max_message_bytes,
            Listener& listener);
  ~LwsSocket() override;

  void send_shared(std::shared_ptr<const std::string> text) override;
  void send_latest(std::string text) override;
  std::size_t unsent_bytes() const override { return outbox_.unsent_bytes(); }
  void ping() override;
  void set_paused(bool paused) override;
  void close(int code) override;

 private:
  bool handle(lws* connection, lws_callback_reasons reason, void* in, std::size_t length) override;
  void ended();
  void receive(lws* connection, std::string_view piece);
  void want_to_write() const;
  bool write_some(lws* connection);
  bool write_fragment(lws* connection);
  void send_close_frame();

  LwsContext& context_;
  Listener& listener_;
  std::unique_ptr<Timer> end_timer_;
  std::unique_ptr<Timer> flow_timer_;
  std::unique_ptr<Timer> close_timer_;
  lws* connection_ = nullptr;
  bool opened_ = false;
  MessageBuffer message_;
  Outbox outbox_;
  PeerClose peer_close_;
  std::optional<int> own_close_code_;
  bool paused_ = false;
  bool ping_due_ = false;
};

}  // namespace kite
