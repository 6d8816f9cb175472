#include "http/websocket_buffers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace kite {
namespace {

constexpr std::size_t kFragmentBytes = 60 * kKiB;

std::string_view tail_of(std::string_view bytes) {
  return bytes.substr(bytes.size() - std::min(bytes.size(), MessageBuffer::kTailBytes));
}

}  // namespace

void MessageBuffer::append(std::string_view piece, std::uint64_t bytes_to_come) {
  auto& [bytes, tail, size] = message_;
  size += piece.size();
  if (!is_oversized_ && size + bytes_to_come <= max_bytes_) {
    bytes.reserve(size + bytes_to_come);
    bytes += piece;
    return;
  }
  const std::size_t sample_bytes = std::min(max_bytes_, kOversizedSampleBytes);
  if (!std::exchange(is_oversized_, true)) {
    tail = tail_of(bytes);
    std::string(bytes, 0, sample_bytes).swap(bytes);
  }
  bytes += piece.substr(0, sample_bytes - bytes.size());
  tail += tail_of(piece);
  tail.erase(0, tail.size() - tail_of(tail).size());
}

WebSocketMessage MessageBuffer::take() {
  is_oversized_ = false;
  return std::exchange(message_, {});
}

void Outbox::add(std::shared_ptr<const std::string> text) {
  unsent_bytes_ += text->size();
  texts_.push_back(std::move(text));
}

bool Outbox::replace_latest(std::string text) {
  return !std::exchange(latest_, std::move(text)).empty();
}

Outbox::Fragment Outbox::front() {
  if (texts_.empty()) add(std::make_shared<const std::string>(std::exchange(latest_, {})));
  const std::string_view text = *texts_.front();
  const std::string_view bytes = text.substr(sent_bytes_, kFragmentBytes);
  return {bytes, sent_bytes_ == 0, sent_bytes_ + bytes.size() == text.size()};
}

void Outbox::pop() {
  const Fragment sent = front();
  unsent_bytes_ -= sent.bytes.size();
  sent_bytes_ = sent.is_last ? 0 : sent_bytes_ + sent.bytes.size();
  if (sent.is_last) texts_.pop_front();
}

PeerClose PeerClose::read(std::string_view payload) {
  if (payload.size() < 2) return {};
  const int code =
      static_cast<unsigned char>(payload[0]) * 256 + static_cast<unsigned char>(payload[1]);
  return {code, fmt::format("the other side closed the connection with code {}{}{}", code,
                            payload.size() > 2 ? ": " : "", payload.substr(2))};
}

}  // namespace kite
