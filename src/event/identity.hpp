#pragma once

#include <string>
#include <string_view>

#include "base/crypto.hpp"

namespace kite {

/// The SHA-256 of what makes two events the same. The length keeps `a` and `bc` apart from `ab` and
/// `c`. Queues and NATS streams hold it, so it must not change.
inline std::string identity_digest(std::string_view source, std::string_view id) {
  std::string both;
  both.reserve(source.size() + id.size() + 24);
  return sha256(both.append(std::to_string(source.size())).append(":").append(source).append(id));
}

}  // namespace kite
