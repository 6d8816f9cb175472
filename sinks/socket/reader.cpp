#include "sinks/socket/reader.hpp"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <array>

#include <algorithm>
#include <vector>
#include "base/limits.hpp"

namespace kite {
namespace {

constexpr int kSendBufferBytes = 256 * kKiB;

/// Less than any piece costs. The kernel keeps a token byte charged while it wakes us.
constexpr std::size_t kNegligibleCharge = 64;

/// A piece that is read in part goes again whole, so only a consumer that has stayed this long gets
/// several lines in one.
constexpr std::uint64_t kLinesSentSingly = 1000;
constexpr std::size_t kMaxPieceBytes = 64 * kKiB;

int socket_option(int socket, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  getsockopt(socket, SOL_SOCKET, name, &value, &size);
  return value;
}

}  // namespace

SocketReader::SocketReader(Loop& loop, Fd socket, std::uint64_t first_line, Task on_activity)
    : socket_(std::move(socket)),
      first_line_(first_line),
      lines_read_(first_line),
      lines_written_(first_line),
      watch_(loop, socket_.get(), [this, on_activity = std::move(on_activity)](bool hung_up) {
        hung_up_ = hung_up_ || hung_up;
        if (!hung_up_) discard_input();
        on_activity();
      }) {
  setsockopt(socket_.get(), SOL_SOCKET, SO_SNDBUF, &kSendBufferBytes, sizeof kSendBufferBytes);
  // The kernel only tells us of reads while at most a quarter of the buffer is in use.
  max_charged_ = static_cast<std::size_t>(socket_option(socket_.get(), SO_SNDBUF)) / 4;
}

std::size_t SocketReader::charged_bytes() const {
  int charged = 0;
  ioctl(socket_.get(), SIOCOUTQ, &charged);
  const auto bytes = static_cast<std::size_t>(charged);
  return bytes < kNegligibleCharge ? 0 : bytes - bytes % 2;
}

/// Whatever a consumer writes means nothing here, and must not fill up and block it.
void SocketReader::discard_input() const {
  int pending = 0;
  ioctl(socket_.get(), SIOCINQ, &pending);
  // Only what is there: one read too many could use up the error that `look` depends on.
  std::array<char, 16 * kKiB> buffer;
  while (pending > 0) {
    const ssize_t count = recv(socket_.get(), buffer.data(),
                               std::min(buffer.size(), static_cast<std::size_t>(pending)), 0);
    if (count <= 0) return;
    pending -= static_cast<int>(count);
  }
}

void SocketReader::look() {
  if (has_left_) return;
  charged_ = charged_bytes();
  // A consumer that closes with lines unread sets this error, and only then frees them. So with no
  // error now, all that was freed before had been read.
  if (socket_option(socket_.get(), SO_ERROR) != 0) {
    has_left_ = true;
    return;
  }
  while (!unread_.empty() && unread_cost_ + partial_.cost - unread_.front().cost >= charged_) {
    unread_cost_ -= unread_.front().cost;
    lines_read_ += unread_.front().lines;
    unread_.pop_front();
  }
  has_left_ = hung_up_;
}

std::size_t SocketReader::lines_for_piece(std::span<const std::string_view> lines) const {
  if (lines_read_ - first_line_ < kLinesSentSingly) return 1;
  std::size_t count = 1;
  for (std::size_t bytes = lines.front().size(); count < lines.size(); ++count) {
    bytes += lines[count].size();
    if (bytes > kMaxPieceBytes) break;
  }
  return count;
}

bool SocketReader::write(std::span<const std::string_view> lines) {
  // Run ahead no further than it has read, so that one that takes a line and leaves makes progress.
  const bool far_ahead = lines_written_ - lines_read_ > lines_read_ - first_line_;
  if (has_left_ || hung_up_ || (partial_bytes_ == 0 && (far_ahead || charged_ >= max_charged_))) {
    return false;
  }
  if (partial_bytes_ == 0) partial_.lines = lines_for_piece(lines);
  std::vector<iovec> parts;
  parts.reserve(partial_.lines);
  std::size_t size = 0;
  for (std::string_view line : lines.first(partial_.lines)) {
    const std::size_t start = std::exchange(size, size + line.size());
    line.remove_prefix(std::clamp(partial_bytes_, start, size) - start);
    parts.push_back({const_cast<char*>(line.data()), line.size()});
  }
  const msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  const ssize_t count = sendmsg(socket_.get(), &message, MSG_NOSIGNAL);
  if (count < 0) {
    // A failed send may have used up the error, so nothing more can be known of this consumer.
    has_left_ = errno != EAGAIN && errno != EINTR;
    return false;
  }
  const auto sent = static_cast<std::size_t>(count);
  const std::size_t before = std::exchange(charged_, charged_bytes());
  partial_.cost += std::max(sent, charged_ - std::min(before, charged_));
  partial_bytes_ += sent;
  if (partial_bytes_ < size) return false;
  partial_bytes_ = 0;
  unread_cost_ += partial_.cost;
  lines_written_ += partial_.lines;
  unread_.push_back(std::exchange(partial_, {}));
  return true;
}

}  // namespace kite
