#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>

#include "base/limits.hpp"
#include "http/websocket.hpp"

/// The messages on their way in and out, for a dialled and for an accepted WebSocket.
namespace kite {

/// Joins the pieces of a message. Of one that is over the limit, it keeps the start and the end.
class MessageBuffer {
 public:
  static constexpr std::size_t kTailBytes = 4 * kKiB;

  explicit MessageBuffer(std::size_t max_bytes) : max_bytes_(max_bytes) {}

  /// At least `bytes_to_come` more follow `piece`, so room is made for those too.
  void append(std::string_view piece, std::uint64_t bytes_to_come = 0);
  WebSocketMessage take();

 private:
  std::size_t max_bytes_;
  WebSocketMessage message_;
  bool is_oversized_ = false;
};

/// Messages that wait to be sent. A large one goes in fragments, so that it is never copied whole.
class Outbox {
 public:
  struct Fragment {
    std::string_view bytes;
    bool is_first = false;
    bool is_last = false;
  };

  void add(std::shared_ptr<const std::string> text);
  /// `text` goes after all others, in place of an earlier one of its kind. Says if there was one.
  bool replace_latest(std::string text);

  bool empty() const { return texts_.empty() && latest_.empty(); }
  std::size_t unsent_bytes() const { return unsent_bytes_; }

  /// The outbox must not be empty. The fragment is valid until `pop`.
  Fragment front();
  void pop();

 private:
  std::deque<std::shared_ptr<const std::string>> texts_;
  /// Of the first text.
  std::size_t sent_bytes_ = 0;
  std::size_t unsent_bytes_ = 0;
  std::string latest_;
};

/// What the payload of a close frame says.
struct PeerClose {
  static PeerClose read(std::string_view payload);

  /// 0 if there was no close frame, or it had no code.
  int code = 0;
  std::string reason = "the connection was closed";
};

}  // namespace kite
