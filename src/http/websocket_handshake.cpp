#include "http/websocket_handshake.hpp"

#include <openssl/sha.h>

#include <algorithm>

#include "base/crypto.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace kite {
namespace {

constexpr int kSwitchingProtocols = 101;
constexpr std::string_view kCrLf = "\r\n";

[[noreturn]] void fail(std::string_view why) { throw Error("the handshake failed ({})", why); }

/// As RFC 6455 defines it.
std::string accept_value_of(const std::string& key) {
  const std::string text = key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  std::string digest(SHA_DIGEST_LENGTH, '\0');
  SHA1(reinterpret_cast<const unsigned char*>(text.data()), text.size(),
       reinterpret_cast<unsigned char*>(digest.data()));
  return to_base64(digest);
}

}  // namespace

ClientHandshake::ClientHandshake(const WebSocketTarget& target, std::string_view nonce)
    : target_(target), key_(to_base64(nonce)) {
  llhttp_init(&parser_, HTTP_RESPONSE, &settings());
  parser_.data = &headers_;
}

const llhttp_settings_t& ClientHandshake::settings() {
  static const llhttp_settings_t settings = [] {
    llhttp_settings_t all{};
    all.on_header_field = [](llhttp_t* parser, const char* at, std::size_t length) {
      return static_cast<Headers*>(parser->data)->back().first += to_lower({at, length}), 0;
    };
    all.on_header_value = [](llhttp_t* parser, const char* at, std::size_t length) {
      return static_cast<Headers*>(parser->data)->back().second.append(at, length), 0;
    };
    return all;
  }();
  return settings;
}

std::string ClientHandshake::request() const {
  const Url& url = target_.url;
  std::string text = fmt::format(
      "GET {} HTTP/1.1\r\nHost: {}\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
      "Cache-Control: no-cache\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: {}\r\n",
      url.path_and_query, url.authority(), key_);
  const auto add = [&text](std::string_view name, std::string_view value) {
    text += fmt::format("{}: {}\r\n", name, safe_header_value(value));
  };
  if (!target_.subprotocol.empty()) add("Sec-WebSocket-Protocol", target_.subprotocol);
  for (const auto& [name, value] : target_.headers) add(name, value);
  if (!url.credentials.empty() && find_header(target_.headers, "authorization").empty()) {
    add("authorization", "Basic " + to_base64(url.credentials));
  }
  return text.append(kCrLf);
}

/// It goes by lines, so that the head ends at the same byte with every version of llhttp.
bool ClientHandshake::read(std::string_view& input) {
  while (!input.empty()) {
    const std::size_t length = std::min(input.find('\n'), input.size() - 1) + 1;
    answer_bytes_ += length;
    if (answer_bytes_ > kMaxAnswerBytes) {
      fail(fmt::format("the answer's headers are larger than {} KiB", kMaxAnswerBytes / kKiB));
    }
    line_ += input.substr(0, length);
    input.remove_prefix(length);
    if (!line_.ends_with('\n')) break;
    line_.resize(line_.size() - (line_.ends_with(kCrLf) ? 2 : 1));
    if (line_.empty()) {
      check_headers();
      return true;
    }
    parse_line();
    line_.clear();
  }
  return false;
}

void ClientHandshake::parse_line() {
  headers_.emplace_back();
  line_ += kCrLf;
  if (llhttp_execute(&parser_, line_.data(), line_.size()) != HPE_OK) {
    fail(fmt::format("malformed HTTP: {}", llhttp_get_error_reason(&parser_)));
  }
  if (parser_.status_code != kSwitchingProtocols) {
    throw Error("the server answered HTTP {} to the WebSocket handshake", parser_.status_code);
  }
}

void ClientHandshake::check_headers() const {
  const auto header = [this](std::string_view name) { return trim(find_header(headers_, name)); };
  if (to_lower(header("upgrade")) != "websocket" ||
      !contains(to_lower(header("connection")), "upgrade")) {
    fail("the answer is no upgrade to a WebSocket");
  }
  if (header("sec-websocket-accept") != accept_value_of(key_)) {
    fail("Sec-WebSocket-Accept does not match the key");
  }
  if (!header("sec-websocket-extensions").empty()) {
    fail("the server chose an extension that was not offered");
  }
  if (const std::string_view chosen = header("sec-websocket-protocol");
      !chosen.empty() && chosen != target_.subprotocol) {
    fail("the server chose a subprotocol that was not offered");
  }
}

}  // namespace kite
