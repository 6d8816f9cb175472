#include "io/stream.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <array>

#include "base/limits.hpp"

namespace kite {

Stream::Stream(Loop& loop, Fd socket, Listener listener)
    : socket_(std::move(socket)),
      listener_(std::move(listener)),
      watch_(loop, socket_.get(), [this](Readiness ready) {
        // One at a time, because either may destroy the stream.
        if (ready.writable && unsent_bytes() > 0) {
          send_some();
        } else if (ready.readable && reading_) {
          read_some();
        }
      }) {
  update_watch();
}

void Stream::write(std::string_view bytes) {
  if (sent_ > unsent_.size() / 2) unsent_.erase(0, std::exchange(sent_, 0));
  unsent_ += bytes;
  update_watch();
}

void Stream::write_at_once(std::string_view bytes) {
  const ssize_t count =
      unsent_bytes() == 0 ? send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) : 0;
  if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  if (!bytes.empty()) write(bytes);
}

void Stream::send_last() {
  if (unsent_bytes() > 0) send(socket_.get(), &unsent_[sent_], unsent_bytes(), MSG_NOSIGNAL);
}

void Stream::set_reading(bool reading) {
  reading_ = reading;
  update_watch();
}

void Stream::end_writing() { shutdown(socket_.get(), SHUT_WR); }

Fd Stream::duplicate() const { return Fd(fcntl(socket_.get(), F_DUPFD_CLOEXEC, 0)); }

void Stream::update_watch() { watch_.want({reading_, unsent_bytes() > 0}); }

void Stream::read_some() {
  std::array<char, 64 * kKiB> buffer;
  const ssize_t count = recv(socket_.get(), buffer.data(), buffer.size(), 0);
  const bool ended = count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR);
  set_reading(!ended);
  // Copies, so that the function being called outlives the stream.
  if (ended) {
    Task{listener_.on_end}();
  } else if (count > 0) {
    std::function{listener_.on_data}({buffer.data(), static_cast<std::size_t>(count)});
  }
}

void Stream::send_some() {
  const ssize_t count = send(socket_.get(), &unsent_[sent_], unsent_bytes(), MSG_NOSIGNAL);
  if (count >= 0) {
    sent_ += static_cast<std::size_t>(count);
  } else if (errno != EAGAIN && errno != EINTR) {
    sent_ = unsent_.size();
  }
  update_watch();
  if (unsent_bytes() > 0) return;
  std::string().swap(unsent_);
  sent_ = 0;
  if (listener_.on_drained) Task{listener_.on_drained}();
}

}  // namespace kite
