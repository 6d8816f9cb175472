#include <fmt/format.h>

#include <array>
#include <memory>
#include <string>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "http/websocket_handshake.hpp"
#include "tests/unit/support/property.hpp"
#include "tests/unit/support/server_frames.hpp"

namespace kite::test {
namespace {

using namespace std::string_literals;

/// As a server sends it.
std::string frame(Opcode opcode, std::string_view payload, bool is_last = true) {
  std::string wire(1, static_cast<char>((is_last ? 0x80 : 0) | static_cast<int>(opcode)));
  const std::size_t size = payload.size();
  const int length_bytes = size < 126 ? 0 : size < 65536 ? 2 : 8;
  wire += static_cast<char>(size < 126 ? size : size < 65536 ? 126 : 127);
  for (int i = length_bytes - 1; i >= 0; --i) wire += static_cast<char>(size >> (8 * i));
  return wire.append(payload);
}

/// Often next to a size at which an encoding, a buffer or the limit changes.
std::string some_text(Random& random, std::size_t limit) {
  const std::array<std::size_t, 6> edges{1, 126, 126, 4096, 65536, limit + 1};
  const std::size_t size =
      random.one_in(3) ? edges.at(random.below(edges.size())) - random.below(2) : random.below(300);
  std::string text = random.bytes(96) + "x";
  while (text.size() < size) text += text;
  return text.substr(0, size);
}

Texts cut(Random& random, const std::string& text) {
  if (text.size() < 2000) return random.pieces(text);
  Texts all;
  for (std::size_t at = 0; at < text.size(); at += all.back().size()) {
    all.push_back(text.substr(at, random.below(random.one_in(2) ? 4 : text.size())));
  }
  return all;
}

TEST_CASE("websocket: messages and control frames survive any fragments and any reads") {
  for_all(400, [](Random& random) {
    const std::size_t limit = random.below(random.one_in(2) ? 200 : 100'000);
    std::string wire;
    Texts expected;
    for (int left = random.between(1, 4); left > 0; --left) {
      const std::string text = some_text(random, limit);
      Texts fragments = random.one_in(2) ? Texts{text} : cut(random, text);
      if (fragments.empty() || random.one_in(4)) fragments.emplace_back();
      Opcode opcode = random.one_in(2) ? Opcode::text : Opcode::binary;
      for (const std::string& fragment : fragments) {
        if (random.one_in(4)) {
          const ControlFrame control{random.one_in(2) ? Opcode::ping : Opcode::pong,
                                     random.bytes(125)};
          wire += frame(control.opcode, control.payload);
          expected.push_back(describe(control));
        }
        wire += frame(std::exchange(opcode, Opcode::continuation), fragment,
                      &fragment == &fragments.back());
      }
      expected.push_back(describe(kept_of(text, limit)));
    }
    REQUIRE(read_frames(cut(random, wire), limit) == expected);
  });
}

TEST_CASE("websocket: a violation is named, after what came before it") {
  const std::string begun = frame(Opcode::text, "a", false);
  const std::vector<std::pair<std::string, std::string>> cases{
      {"\xC1\x01x", "reserved bit"},
      {"\x99\x00"s, "reserved bit"},
      {"\x81\x81maskx", "masked"},
      {"\x83\x00"s, "unknown opcode"},
      {"\x8B\x00"s, "unknown opcode"},
      {frame(Opcode::continuation, "x"), "no message to continue"},
      {begun + frame(Opcode::text, "x"), "inside another"},
      {frame(Opcode::ping, "x", false), "control frame is fragmented"},
      {frame(Opcode::ping, std::string(126, 'x')), "over 125 bytes"},
      {frame(Opcode::close, "x"), "half a code"},
      {"\x81\x7F" + std::string(8, '\xFF'), "length is wrongly encoded"},
  };
  for_all(10, [&](Random& random) {
    for (const auto& [wire, reason] : cases) {
      const Texts found = read_frames(random.pieces(frame(Opcode::text, "ok") + wire), 100);
      REQUIRE(found.size() == 2);
      REQUIRE(found[0] == describe(kept_of("ok", 100)));
      REQUIRE_MESSAGE(contains(found[1], reason), found[1]);
    }
  });
}

TEST_CASE("websocket: a frame that announces exabytes gets no room for them") {
  CHECK(read_frames({"\x81\x7F\x7F" + std::string(7, '\xFF') + "start"}, kMiB).empty());
}

TEST_CASE("websocket: each frame that is sent has a mask of its own") {
  const auto sent = [] {
    std::string wire;
    append_frame(wire, Opcode::text, "hello", false);
    return wire;
  };
  std::string wire = sent();
  CHECK((wire != sent() || wire != sent()));
  REQUIRE(wire.starts_with("\x01\x85"));
  for (std::size_t i = 6; i < wire.size(); ++i) {
    wire[i] = static_cast<char>(wire[i] ^ wire[2 + (i - 6) % 4]);
  }
  CHECK(wire.substr(6) == "hello");
}

TEST_CASE("websocket: the latest text goes last, and never inside another's fragments") {
  Outbox outbox;
  outbox.replace_latest("stale");
  outbox.add(std::make_shared<const std::string>(100 * kKiB, 'x'));
  Texts sent;
  for (; !outbox.empty(); outbox.pop()) {
    if (sent.size() == 1) outbox.replace_latest("ack");
    const auto [bytes, is_first, is_last] = outbox.front();
    sent.push_back(fmt::format("{} {} {}", bytes.substr(0, 5), is_first, is_last));
  }
  CHECK(sent == Texts{"xxxxx true false", "xxxxx false true", "ack true true"});
  CHECK(outbox.unsent_bytes() == 0);
}

/// The nonce and its answer are the example of RFC 6455.
constexpr std::string_view kNonce = "the sample nonce";
constexpr const char* kUpgrade =
    "HTTP/1.1 101 Switching Protocols\r\nUpgrade: WebSocket\r\nConnection: Upgrade\r\n";
constexpr const char* kAccept = "Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo= \r\n";

/// "open" and what is left of the bytes, or the refusal.
std::string outcome_of(const Texts& answer) {
  const WebSocketTarget target{.subprotocol = "offered"};
  ClientHandshake handshake(target, kNonce);
  std::string outcome;
  try {
    for (std::string_view input : answer) {
      if (outcome.empty() && handshake.read(input)) outcome = "open ";
      outcome += input;
    }
  } catch (const Error& error) {
    return error.what();
  }
  return outcome;
}

TEST_CASE("websocket: the handshake's answer is judged alike however it is cut") {
  const std::string good = std::string(kUpgrade) + kAccept;
  const std::vector<std::pair<std::string, std::string>> cases{
      {good + "\r\n\x81\n\r\n", "open \x81\n\r\n"},
      {good + "Sec-WebSocket-Protocol: offered\n\nrest", "open rest"},
      {good + "Content-Length: 0\r\nEmpty:\r\n\r\nrest", "open rest"},
      {good + "Sec-WebSocket-Protocol: other\r\n\r\n", "subprotocol that was not offered"},
      {good + "Sec-WebSocket-Extensions: permessage-deflate\r\n\r\n", "extension"},
      {good + "Padding: " + std::string(16 * kKiB, 'x'), "larger than 16 KiB"},
      {kUpgrade + "\r\n"s, "Sec-WebSocket-Accept"},
      {kUpgrade + "Sec-WebSocket-Accept: eA==\r\n\r\n"s, "Sec-WebSocket-Accept"},
      {"HTTP/1.1 101 OK\r\n"s + kAccept + "\r\n", "no upgrade"},
      {"HTTP/1.1 302 Found\r\nLocation: /\r\n\r\n", "answered HTTP 302"},
      {"SSH-2.0-server\r\n", "malformed HTTP"},
  };
  for_all(10, [&](Random& random) {
    for (const auto& [answer, expected] : cases) {
      const std::string outcome = outcome_of(cut(random, answer));
      REQUIRE_MESSAGE(contains(outcome, expected), outcome);
    }
  });
}

TEST_CASE("websocket: the request has the URL's credentials, unless a header overrides them") {
  WebSocketTarget target{.url = Url::parse("wss://a:b@relay.test/ws?q", {"wss"})};
  const auto request = [&] { return ClientHandshake(target, kNonce).request(); };
  CHECK(request().starts_with("GET /ws?q HTTP/1.1\r\nHost: relay.test\r\n"));
  CHECK(request().ends_with("==\r\nauthorization: Basic YTpi\r\n\r\n"));
  target.headers = {{"authorization", "Bearer x\r\ny: z"}};
  CHECK(request().ends_with("==\r\nauthorization: Bearer x  y: z\r\n\r\n"));
}

}  // namespace
}  // namespace kite::test
