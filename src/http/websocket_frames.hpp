#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "http/websocket_buffers.hpp"

struct wslay_frame_context;
struct wslay_frame_iocb;

/// A WebSocket client's frames, read and written with wslay.
namespace kite {

enum class Opcode : std::uint8_t {
  continuation = 0,
  text = 1,
  binary = 2,
  close = 8,
  ping = 9,
  pong = 10,
};

struct ControlFrame {
  Opcode opcode = Opcode::close;
  std::string payload;
};

/// Nothing can be read after this.
struct ProtocolViolation {
  std::string_view reason;
};

/// Makes messages of the bytes that a server sends, however they are cut.
class FrameReader : Pinned {
 public:
  using Item = std::variant<WebSocketMessage, ControlFrame, ProtocolViolation>;

  explicit FrameReader(std::size_t max_message_bytes);

  /// Takes bytes off the front of `input`, maybe more than the item's own. So call it until it
  /// gives nothing, even when `input` is empty.
  std::optional<Item> next(std::string_view& input);

 private:
  std::optional<ProtocolViolation> violation_in(const wslay_frame_iocb& header) const;
  std::optional<Item> take(const wslay_frame_iocb& piece);

  std::unique_ptr<wslay_frame_context, void (*)(wslay_frame_context*)> context_;
  /// Set during `next`.
  std::string_view* input_ = nullptr;
  MessageBuffer message_;
  std::string control_payload_;
  /// What is left of the current frame; 0 between frames.
  std::uint64_t bytes_due_ = 0;
  bool is_in_message_ = false;
};

/// Appends a masked frame. A control frame's payload is at most 125 bytes.
void append_frame(std::string& wire, Opcode opcode, std::string_view payload, bool is_last = true);

}  // namespace kite
