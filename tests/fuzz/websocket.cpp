// The input is a byte for the size of reads, a byte for the limit on messages, and then what a
// server sends to kite's WebSocket client. That is read as frames, and as a handshake's answer.
#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"
#include "http/websocket_handshake.hpp"
#include "tests/fuzz/support/target.hpp"
#include "tests/unit/support/server_frames.hpp"

namespace kite::test {
namespace {

using Texts = std::vector<std::string>;

std::uint64_t take_number(std::string_view& rest, std::size_t bytes) {
  std::uint64_t number = 0;
  for (const char c : rest.substr(0, bytes)) number = number << 8 | static_cast<unsigned char>(c);
  rest.remove_prefix(std::min(bytes, rest.size()));
  return number;
}

struct Reading {
  Texts items;
  enum class End { clean, cut_short, violation } end = End::clean;
};

/// A plain reading of RFC 6455, for input that is all there.
Reading read_plainly(std::string_view rest, std::size_t limit) {
  Texts items;
  std::optional<std::string> message;
  while (rest.size() >= 2) {
    const std::uint64_t first = take_number(rest, 1);
    const std::uint64_t second = take_number(rest, 1);
    const std::uint64_t opcode = first & 0x0F;
    const bool is_last = (first & 0x80) != 0;
    std::uint64_t size = second & 0x7F;
    bool is_valid = (first & 0x70) == 0 && second < 0x80 && (opcode & 7) <= 2;
    if (size >= 126) {
      const bool is_long = size == 127;
      if (rest.size() < (is_long ? 8 : 2)) return {items, Reading::End::cut_short};
      size = take_number(rest, is_long ? 8 : 2);
      is_valid &= size >= (is_long ? 65536 : 126) && size >> 63 == 0;
    }
    is_valid &= opcode >= 8 ? is_last && size <= 125 && (opcode != 8 || size != 1)
                            : message.has_value() == (opcode == 0);
    const bool is_whole = size <= rest.size() && (second < 0x80 || size + 4 <= rest.size());
    if (!is_whole) return {items, Reading::End::cut_short};
    if (!is_valid) return {items, Reading::End::violation};
    const std::string payload(rest.substr(0, size));
    rest.remove_prefix(size);
    if (opcode >= 8) {
      items.push_back(describe(ControlFrame{static_cast<Opcode>(opcode), payload}));
      continue;
    }
    if (!message) message.emplace();
    *message += payload;
    if (!is_last) continue;
    items.push_back(describe(kept_of(*message, limit)));
    message.reset();
  }
  return {items};
}

void check_frames(const std::string& wire, const Texts& reads, std::size_t limit) {
  Texts found = read_frames(reads, limit);
  require(found == read_frames({wire}, limit), "frames are read alike however they are cut");
  const bool is_refused = !found.empty() && found.back().starts_with("violation");
  if (is_refused) found.pop_back();
  const auto [items, end] = read_plainly(wire, limit);
  require(found == items, "messages and control frames are those of a plain reading");
  require(end == Reading::End::cut_short || is_refused == (end == Reading::End::violation),
          "just what breaks the protocol is refused");
}

/// The size of an answer that opens the WebSocket.
std::optional<std::size_t> accepted_bytes(const Texts& reads) {
  const WebSocketTarget target{.subprotocol = "offered"};
  ClientHandshake handshake(target, "the sample nonce");
  std::size_t bytes = 0;
  try {
    for (std::string_view input : reads) {
      bytes += input.size();
      if (handshake.read(input)) return bytes - input.size();
    }
  } catch (const Error&) {
    return std::nullopt;
  }
  return std::nullopt;
}

void check_handshake(const std::string& wire, const Texts& reads) {
  const auto bytes = accepted_bytes(reads);
  require(bytes == accepted_bytes({wire}), "an answer is judged alike however it is cut");
  if (!bytes) return;
  const std::string answer = wire.substr(0, *bytes);
  require(contains(answer, "101") && contains(answer, "s3pPLMBiTxaQ9kYGzzhZRbK+xOo="),
          "only a 101 with the key's digest opens the WebSocket");
  require(answer.ends_with("\n\r\n") || answer.ends_with("\n\n"), "no frame's byte is taken");
}

}  // namespace

void fuzz(std::string_view input) {
  const std::size_t read_bytes = 1 + take_number(input, 1);
  const std::size_t limit_root = take_number(input, 1);
  const std::string wire(input);
  Texts reads;
  for (std::size_t at = 0; at < wire.size(); at += read_bytes) {
    reads.push_back(wire.substr(at, read_bytes));
  }
  check_frames(wire, reads, limit_root * limit_root);
  check_handshake(wire, reads);
}

}  // namespace kite::test
