#include "http/websocket_frames.hpp"

#include <wslay/wslay.h>

#include <new>
#include <utility>

#include "base/crypto.hpp"
#include "base/error.hpp"

namespace kite {
namespace {

constexpr std::size_t kMaskBytes = 4;
constexpr std::size_t kMaxHeaderBytes = 14;

using Context = std::unique_ptr<wslay_frame_context, void (*)(wslay_frame_context*)>;

Context new_context(const wslay_frame_callbacks& callbacks, void* user) {
  wslay_frame_context* context = nullptr;
  if (wslay_frame_context_init(&context, &callbacks, user) != 0) throw std::bad_alloc();
  return {context, wslay_frame_context_free};
}

ssize_t supply_input(std::uint8_t* buffer, std::size_t room, int /*flags*/, void* user) {
  std::string_view& input = **static_cast<std::string_view**>(user);
  const std::size_t count = input.copy(reinterpret_cast<char*>(buffer), room);
  input.remove_prefix(count);
  return static_cast<ssize_t>(count);
}

struct Output {
  std::string& wire;
  std::string mask;
};

ssize_t take_output(const std::uint8_t* bytes, std::size_t count, int /*flags*/, void* user) {
  static_cast<Output*>(user)->wire.append(reinterpret_cast<const char*>(bytes), count);
  return static_cast<ssize_t>(count);
}

int supply_mask(std::uint8_t* buffer, std::size_t count, void* user) {
  static_cast<Output*>(user)->mask.copy(reinterpret_cast<char*>(buffer), count);
  return 0;
}

}  // namespace

FrameReader::FrameReader(std::size_t max_message_bytes)
    : context_(new_context({.recv_callback = supply_input}, static_cast<void*>(&input_))),
      message_(max_message_bytes) {}

std::optional<FrameReader::Item> FrameReader::next(std::string_view& input) {
  input_ = &input;
  while (true) {
    wslay_frame_iocb piece{};
    const ssize_t result = wslay_frame_recv(context_.get(), &piece);
    if (result == WSLAY_ERR_WANT_READ) return std::nullopt;
    if (result < 0) {
      return ProtocolViolation{
          "a control frame is fragmented or over 125 bytes, or a length is wrongly encoded"};
    }
    if (bytes_due_ == 0) {
      if (const auto violation = violation_in(piece)) return *violation;
      bytes_due_ = piece.payload_length;
    }
    if (auto item = take(piece)) return item;
  }
}

std::optional<ProtocolViolation> FrameReader::violation_in(const wslay_frame_iocb& header) const {
  if (header.rsv != 0) return {{"a frame has a reserved bit set"}};
  if (header.mask != 0) return {{"a frame is masked"}};
  switch (static_cast<Opcode>(header.opcode)) {
    case Opcode::continuation:
      if (!is_in_message_) return {{"a continuation frame has no message to continue"}};
      return std::nullopt;
    case Opcode::text:
    case Opcode::binary:
      if (is_in_message_) return {{"a message starts inside another"}};
      return std::nullopt;
    case Opcode::close:
      if (header.payload_length == 1) return {{"a close frame has half a code"}};
      return std::nullopt;
    case Opcode::ping:
    case Opcode::pong: return std::nullopt;
  }
  return {{"a frame has an unknown opcode"}};
}

std::optional<FrameReader::Item> FrameReader::take(const wslay_frame_iocb& piece) {
  const std::string_view bytes(reinterpret_cast<const char*>(piece.data), piece.data_length);
  const auto opcode = static_cast<Opcode>(piece.opcode);
  bytes_due_ -= bytes.size();
  if (opcode >= Opcode::close) {
    control_payload_ += bytes;
    if (bytes_due_ > 0) return std::nullopt;
    return ControlFrame{opcode, std::exchange(control_payload_, {})};
  }
  message_.append(bytes, bytes_due_);
  is_in_message_ = bytes_due_ > 0 || piece.fin == 0;
  if (is_in_message_) return std::nullopt;
  return message_.take();
}

void append_frame(std::string& wire, Opcode opcode, std::string_view payload, bool is_last) {
  // What can throw comes first, because an exception must not cross the library.
  wire.reserve(wire.size() + kMaxHeaderBytes + payload.size());
  Output output{wire, random_bytes(kMaskBytes)};
  const Context context =
      new_context({.send_callback = take_output, .genmask_callback = supply_mask}, &output);
  wslay_frame_iocb frame{.fin = static_cast<std::uint8_t>(is_last),
                         .opcode = static_cast<std::uint8_t>(opcode),
                         .payload_length = payload.size(),
                         .mask = 1,
                         .data = reinterpret_cast<const std::uint8_t*>(payload.data()),
                         .data_length = payload.size()};
  if (wslay_frame_send(context.get(), &frame) < 0) throw Error("cannot make a WebSocket frame");
}

}  // namespace kite
