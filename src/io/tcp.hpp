#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"

namespace kite {

struct ListenAddress {
  /// Reads `host:port` or `[::1]:port`. `:port` is every interface, and a bare port is loopback.
  /// Port 0 asks for any free one. Throws an Error that says what is wrong.
  static ListenAddress parse(std::string_view text);

  std::string host;
  std::uint16_t port = 0;

  bool is_loopback() const;
  /// Loopback in place of "every interface".
  ListenAddress for_dialling() const;
  std::string text() const;
};

/// Listens on each address that the host has. Puts the port that it got into `address`. Blocks on
/// a name look-up, and throws an Error if it cannot listen.
std::vector<Fd> listen_tcp(ListenAddress& address);

}  // namespace kite
