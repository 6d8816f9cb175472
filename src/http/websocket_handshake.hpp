#pragma once

#include <llhttp.h>

#include <cstddef>
#include <string>
#include <string_view>

#include "base/limits.hpp"
#include "http/websocket.hpp"

namespace kite {

/// A client's opening handshake: its request, and the check of the server's answer.
class ClientHandshake : Pinned {
 public:
  static constexpr std::size_t kNonceBytes = 16;
  static constexpr std::size_t kMaxAnswerBytes = 16 * kKiB;

  /// `target` must outlive this object. `nonce` is random bytes.
  ClientHandshake(const WebSocketTarget& target, std::string_view nonce);

  std::string request() const;
  /// Takes the answer's bytes off the front of `input`, and says whether the WebSocket is now open.
  /// Throws an Error that says why it will not be.
  bool read(std::string_view& input);

 private:
  static const llhttp_settings_t& settings();
  void parse_line();
  void check_headers() const;

  const WebSocketTarget& target_;
  std::string key_;
  llhttp_t parser_{};
  std::size_t answer_bytes_ = 0;
  std::string line_;
  /// One for each line, so the status line's is empty.
  Headers headers_;
};

}  // namespace kite
