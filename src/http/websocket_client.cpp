#include <array>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "base/crypto.hpp"
#include "http/link.hpp"
#include "http/websocket_frames.hpp"
#include "http/websocket_handshake.hpp"
#include "io/resolver.hpp"
#include "io/worker.hpp"

namespace kite {
namespace {

/// How long one address of several may stay silent before the next is tried.
constexpr Millis kAddressPatience{3000};
constexpr std::size_t kReadBytes = 64 * kKiB;
/// So that one fast peer does not keep the loop from the others.
constexpr std::size_t kMaxReadBytesPerTurn = 256 * kKiB;
constexpr int kMaxWritesPerTurn = 64;
/// Not 0, with which libuv may run the timer again before it looks at other sockets.
constexpr Millis kReadAgainAfter{1};
constexpr int kProtocolError = 1002;

std::string close_payload(int code) {
  return {static_cast<char>(code / 256), static_cast<char>(code % 256)};
}

class Client final : public WebSocket {
 public:
  Client(Loop& loop, WebSocketTarget target, Listener& listener)
      : loop_(loop),
        listener_(listener),
        target_(std::move(target)),
        route_{target_.url, proxy_for(target_.url)},
        frames_(target_.max_message_bytes) {
    resolver_.emplace(loop).run([host = route_.first_hop().host] { return resolve(host); },
                                [this](const Resolved& resolved) {
                                  untried_.assign(resolved.addresses.begin(),
                                                  resolved.addresses.end());
                                  end(resolved.error);
                                });
  }

  void send_shared(std::shared_ptr<const std::string> text) override {
    outbox_.add(std::move(text));
    want_to_write();
  }

  void send_latest(std::string text) override {
    outbox_.replace_latest(std::move(text));
    want_to_write();
  }

  std::size_t unsent_bytes() const override { return outbox_.unsent_bytes(); }

  void ping() override {
    ping_is_due_ = true;
    want_to_write();
  }

  void set_paused(bool paused) override {
    const bool was_paused = std::exchange(paused_, paused);
    if (phase_ != Phase::open) return;
    if (was_paused && !paused) read_timer_->start(Millis(0));
    update_watch();
  }

  void close(int code) override {
    close_payload_ = close_payload(code);
    set_paused(false);
    want_to_write();
  }

 private:
  enum class Phase { unlinked, handshake, open };

  /// Gives up the current link, if any. The first reason is the one that is reported.
  void end(const std::string& reason = {}) {
    if (reason_.empty()) reason_ = reason;
    phase_ = Phase::unlinked;
    update_watch();
    end_timer_->start(Millis(0));
  }

  /// Tries the next address, or reports the end.
  void on_ended() {
    resolver_.reset();
    link_.reset();
    if (untried_.empty()) {
      listener_.on_closed(peer_close_code_, final_reason());
      return;
    }
    link_.emplace(loop_, route_, untried_.front(),
                  Link::Listener{[this](Readiness ready) { on_ready(ready); },
                                 [this](const std::string& reason) { end(reason); }});
    untried_.pop_front();
    if (!untried_.empty()) end_timer_->start(kAddressPatience);
  }

  std::string final_reason() const {
    if (!reason_.empty()) return reason_;
    return fmt::format("cannot connect to {}{}", route_.proxy ? "the proxy " : "",
                       route_.first_hop().authority());
  }

  void on_ready(Readiness ready) {
    if (phase_ == Phase::unlinked) begin_handshake();
    if (ready.readable && !read_some()) return;
    if (ready.writable && !write_some()) return lose_link();
    update_watch();
  }

  void begin_handshake() {
    end_timer_->stop();
    phase_ = Phase::handshake;
    wire_ = handshake_.emplace(target_, random_bytes(ClientHandshake::kNonceBytes)).request();
    written_bytes_ = 0;
    wants_to_write_ = true;
  }

  void lose_link() {
    end(phase_ == Phase::open ? PeerClose().reason
                              : "the handshake failed (the connection was closed)");
  }

  void want_to_write() {
    wants_to_write_ = true;
    if (phase_ == Phase::open) update_watch();
  }

  void update_watch() {
    if (link_) link_->want({is_reading(), phase_ != Phase::unlinked && wants_to_write_});
  }

  bool is_reading() const {
    return phase_ == Phase::handshake || (phase_ == Phase::open && !paused_);
  }

  /// This and the `take` functions return false if the link has ended or this object is gone.
  bool read_some() {
    std::array<char, kReadBytes> buffer;
    for (std::size_t total = 0; is_reading();) {
      if (total >= kMaxReadBytesPerTurn) {
        read_timer_->start(kReadAgainAfter);
        break;
      }
      const auto count = link_->read(buffer);
      if (!count) return lose_link(), false;
      if (*count == 0) break;
      total += *count;
      std::string_view input(buffer.data(), *count);
      if (phase_ == Phase::handshake && !take_answer(input)) return false;
      if (phase_ == Phase::open && !take_frames(input)) return false;
    }
    return true;
  }

  bool take_answer(std::string_view& input) {
    try {
      if (!handshake_->read(input)) return true;
    } catch (const Error& error) {
      return end(error.what()), false;
    }
    phase_ = Phase::open;
    handshake_.reset();
    untried_.clear();
    reason_.clear();
    want_to_write();
    listener_.on_open();
    return true;
  }

  bool take_frames(std::string_view input) {
    if (!input.empty()) listener_.on_activity();
    const std::weak_ptr alive = alive_;
    while (auto item = frames_.next(input)) {
      if (auto* message = std::get_if<WebSocketMessage>(&*item)) {
        listener_.on_message(std::move(*message));
        if (alive.expired()) return false;
      } else if (auto* control = std::get_if<ControlFrame>(&*item)) {
        if (!take_control(std::move(*control))) return false;
      } else {
        hang_up(close_payload(kProtocolError),
                fmt::format("the server broke the WebSocket protocol: {}",
                            std::get<ProtocolViolation>(*item).reason));
        return false;
      }
    }
    return true;
  }

  bool take_control(ControlFrame frame) {
    if (frame.opcode == Opcode::ping) {
      // Only the newest ping needs an answer, so a flood of them takes no memory.
      pong_payload_ = std::move(frame.payload);
      want_to_write();
    } else if (frame.opcode == Opcode::close) {
      const PeerClose close = PeerClose::read(frame.payload);
      peer_close_code_ = close.code;
      hang_up(frame.payload.substr(0, 2), close.reason);
      return false;
    }
    return true;
  }

  /// Sends a close frame if the link takes it at once, and ends.
  void hang_up(std::string payload, const std::string& reason) {
    outbox_ = {};
    close_payload_ = std::move(payload);
    write_some();
    end(reason);
  }

  /// Returns false if the link is broken.
  bool write_some() {
    for (int writes = 0; writes < kMaxWritesPerTurn; ++writes) {
      if (written_bytes_ == wire_.size()) {
        wire_.clear();
        written_bytes_ = 0;
        if (phase_ == Phase::open && !has_sent_close_) make_next_frame();
        wants_to_write_ = !wire_.empty();
        if (!wants_to_write_) break;
      }
      const auto count = link_->write(std::string_view(wire_).substr(written_bytes_));
      if (!count) return false;
      if (*count == 0) break;
      written_bytes_ += *count;
    }
    return true;
  }

  void make_next_frame() {
    if (outbox_.empty() && !close_payload_) listener_.on_drained();
    if (pong_payload_) {
      append_frame(wire_, Opcode::pong, *pong_payload_);
      pong_payload_.reset();
    } else if (!outbox_.empty()) {
      const auto [bytes, is_first, is_last] = outbox_.front();
      append_frame(wire_, is_first ? Opcode::text : Opcode::continuation, bytes, is_last);
      outbox_.pop();
    } else if (std::exchange(ping_is_due_, false)) {
      append_frame(wire_, Opcode::ping, "kite");
    } else if (close_payload_) {
      append_frame(wire_, Opcode::close, *close_payload_);
      has_sent_close_ = true;
    }
  }

  Loop& loop_;
  Listener& listener_;
  WebSocketTarget target_;
  LinkRoute route_;
  std::optional<Worker> resolver_;
  std::deque<std::string> untried_;
  std::optional<Link> link_;
  std::optional<ClientHandshake> handshake_;
  Phase phase_ = Phase::unlinked;
  std::unique_ptr<Timer> end_timer_ = loop_.timer([this] { on_ended(); });
  std::string reason_;
  int peer_close_code_ = 0;

  FrameReader frames_;
  bool paused_ = false;
  /// For bytes that TLS holds when reading stops early.
  std::unique_ptr<Timer> read_timer_ = loop_.timer([this] { read_some(); });
  /// Shows whether `on_message` has destroyed this object.
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();

  Outbox outbox_;
  std::optional<std::string> pong_payload_;
  std::optional<std::string> close_payload_;
  bool ping_is_due_ = false;
  bool has_sent_close_ = false;
  bool wants_to_write_ = false;
  /// The request or the frame that is being written.
  std::string wire_;
  std::size_t written_bytes_ = 0;
};

}  // namespace

std::unique_ptr<WebSocket> dial_websocket(Loop& loop, WebSocketTarget target,
                                          WebSocket::Listener& listener) {
  return std::make_unique<Client>(loop, std::move(target), listener);
}

}  // namespace kite
