#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "http/websocket_frames.hpp"

namespace kite::test {

inline std::string describe(const WebSocketMessage& message) {
  return fmt::format("message of {}: {} ... {}", message.size, message.bytes, message.tail);
}

inline std::string describe(const ControlFrame& frame) {
  return fmt::format("control {}: {}", static_cast<int>(frame.opcode), frame.payload);
}

inline std::string describe(const ProtocolViolation& violation) {
  return fmt::format("violation: {}", violation.reason);
}

/// What a reader should make of a message.
inline WebSocketMessage kept_of(std::string_view text, std::size_t max_bytes) {
  if (text.size() <= max_bytes) return {std::string(text), "", text.size()};
  return {std::string(text.substr(0, std::min(max_bytes, kOversizedSampleBytes))),
          std::string(text.substr(text.size() - std::min(text.size(), MessageBuffer::kTailBytes))),
          text.size()};
}

/// Describes all that a reader finds in `pieces`, up to the first violation.
inline std::vector<std::string> read_frames(const std::vector<std::string>& pieces,
                                            std::size_t max_bytes) {
  FrameReader reader(max_bytes);
  std::vector<std::string> found;
  for (std::string_view input : pieces) {
    while (const auto item = reader.next(input)) {
      found.push_back(std::visit([](const auto& one) { return describe(one); }, *item));
      if (std::holds_alternative<ProtocolViolation>(*item)) return found;
    }
  }
  return found;
}

}  // namespace kite::test
