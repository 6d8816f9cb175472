#include "http/connection.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "http/router.hpp"
#include "json/build.hpp"

namespace kite {
namespace {

/// Closing with input unread would reset the connection, and could destroy the answer on its way.
constexpr Millis kLinger{2000};

/// llhttp has only names such as NOT_FOUND. HTTP allows an empty phrase.
std::string_view reason_phrase(int status) {
  switch (status) {
    case 200: return "OK";
    case 202: return "Accepted";
    case 204: return "No Content";
    case 400: return "Bad Request";
    case 401: return "Unauthorized";
    case 403: return "Forbidden";
    case 404: return "Not Found";
    case 405: return "Method Not Allowed";
    case 408: return "Request Timeout";
    case 413: return "Payload Too Large";
    case 415: return "Unsupported Media Type";
    case 426: return "Upgrade Required";
    case 429: return "Too Many Requests";
    case 431: return "Request Header Fields Too Large";
    case 503: return "Service Unavailable";
    default: return "";
  }
}

}  // namespace

HttpConnection::HttpConnection(HttpServer& server, Fd socket)
    : server_(server),
      stream_(server.loop_, std::move(socket),
              {[this](std::string_view bytes) { hear(bytes); }, [this] { peer_ended(); },
               [this] { drained(); }}),
      timer_(server.loop_.timer([this] { time_is_up(); })),
      parser_(server.limits_.max_head_bytes) {
  enter(Phase::idle, server_.limits_.patience);
}

HttpConnection::~HttpConnection() {
  take_body();
  // An answer given while the server closes has no later turn of the loop to go out in.
  stream_.send_last();
  if (responder_) responder_->connection_ = nullptr;
}

void HttpConnection::enter(Phase phase, std::optional<Millis> deadline) {
  phase_ = phase;
  if (deadline) {
    timer_->start(*deadline);
  } else {
    timer_->stop();
  }
}

void HttpConnection::hear(std::string_view bytes) {
  if (phase_ >= Phase::streaming && !keep_alive_) return;
  unparsed_ += bytes;
  if (phase_ <= Phase::body) {
    parse();
  } else {
    stream_.set_reading(false);
  }
}

void HttpConnection::parse() {
  std::string_view input = unparsed_;
  bool is_whole = false;
  try {
    is_whole = read_request(input);
  } catch (const UnreadableRequest& fault) {
    refuse(ServerResponse::error(fault.status(), fault.what()));
  }
  unparsed_.erase(0, unparsed_.size() - input.size());
  if (is_whole) dispatch();
}

bool HttpConnection::read_request(std::string_view& input) {
  while (const auto step = parser_.step(input)) {
    if (phase_ == Phase::idle && parser_.has_begun()) {
      began_at_ = server_.loop_.uptime();
      enter(Phase::head, server_.limits_.patience);
    }
    if (step->ends_head && !end_head()) return false;
    if (!step->body.empty() && !add_to_body(step->body)) return false;
    if (step->ends_request) return true;
  }
  return false;
}

bool HttpConnection::end_head() {
  request_ = parser_.take_head();
  keep_alive_ = parser_.keeps_alive();
  if (parser_.announced_bytes() > server_.limits_.max_body_bytes) return refuse_large_body();
  if (const auto refusal = server_.router_.early_refusal(request_)) {
    refuse(*refusal);
    return false;
  }
  if (to_lower(find_header(request_.headers, "expect")) == "100-continue") {
    stream_.write("HTTP/1.1 100 Continue\r\n\r\n");
  }
  enter(Phase::body, server_.limits_.patience);
  return true;
}

bool HttpConnection::add_to_body(std::string_view bytes) {
  const HttpLimits& limits = server_.limits_;
  if (request_.body.size() + bytes.size() > limits.max_body_bytes) return refuse_large_body();
  request_.body += bytes;
  server_.buffered_bytes_ += bytes.size();
  server_.limit_buffered_bytes();
  if (phase_ != Phase::body) return false;
  timer_->start(
      std::min(limits.patience, began_at_ + limits.request_deadline - server_.loop_.uptime()));
  return true;
}

bool HttpConnection::refuse_large_body() {
  refuse(ServerResponse::json(413, json::Object()
                                       .add("error", "the body is too large")
                                       .add("max_bytes", server_.limits_.max_body_bytes)
                                       .text()));
  return false;
}

std::string HttpConnection::take_body() {
  server_.buffered_bytes_ -= request_.body.size();
  return std::exchange(request_.body, {});
}

void HttpConnection::dispatch() {
  enter(Phase::answering, std::nullopt);
  responder_ = std::make_shared<Responder>(*this);
  std::string body = take_body();
  ServerRequest request = std::exchange(request_, {});
  request.body = std::move(body);
  server_.router_.handle(std::move(request), std::shared_ptr(responder_));
}

void HttpConnection::refuse(const ServerResponse& response) {
  server_.router_.note_refusal(request_, response);
  keep_alive_ = false;
  take_body();
  answer(response);
}

void HttpConnection::write_head(const ServerResponse& response, bool has_length) {
  std::string head =
      fmt::format("HTTP/1.1 {} {}\r\n", response.status, reason_phrase(response.status));
  for (const auto& [name, value] : response.headers) {
    head += fmt::format("{}: {}\r\n", name, safe_header_value(value));
  }
  if (has_length && response.status != 204) {
    head += fmt::format("content-length: {}\r\n", response.body.size());
  }
  head += keep_alive_ ? "connection: keep-alive\r\n\r\n" : "connection: close\r\n\r\n";
  if (!parser_.is_head_request()) head += response.body;
  stream_.write_at_once(head);
}

void HttpConnection::answer(const ServerResponse& response) {
  keep_alive_ = keep_alive_ && server_.is_listening();
  write_head(response, true);
  end_answer();
}

void HttpConnection::end_answer() {
  if (responder_) std::exchange(responder_, nullptr)->connection_ = nullptr;
  unsent_at_last_look_ = stream_.unsent_bytes();
  enter(Phase::flushing, stream_.unsent_bytes() > 0 ? server_.limits_.patience : Millis(0));
}

void HttpConnection::drained() {
  if (phase_ != Phase::flushing) return;
  stream_.set_reading(true);
  if (!keep_alive_) {
    stream_.end_writing();
    enter(Phase::lingering, kLinger);
    return;
  }
  parser_.reset();
  enter(Phase::idle, server_.limits_.keep_alive);
  if (!unparsed_.empty()) parse();
}

void HttpConnection::peer_ended() {
  // A client may close its writing side and still read its answer; the end is then read once more.
  // Only a handler that asked to hear of a client's leaving takes this for it.
  const bool is_owed_an_answer =
      phase_ == Phase::flushing || (phase_ == Phase::answering && !responder_->on_gone_);
  if (!is_owed_an_answer) leave();
}

void HttpConnection::time_is_up() {
  if (phase_ == Phase::head || phase_ == Phase::body) {
    refuse(ServerResponse::error(408, "the request came too slowly"));
  } else if (phase_ == Phase::flushing && stream_.unsent_bytes() == 0) {
    drained();
  } else if (phase_ == Phase::flushing && stream_.unsent_bytes() < unsent_at_last_look_) {
    end_answer();
  } else {
    leave();
  }
}

void HttpConnection::leave() {
  const std::shared_ptr<Responder> abandoned = responder_;
  server_.connections_.remove_if([this](const HttpConnection& one) { return &one == this; });
  if (abandoned && abandoned->on_gone_) std::exchange(abandoned->on_gone_, nullptr)();
}

void Responder::send(const ServerResponse& response) {
  if (connection_ != nullptr) connection_->answer(response);
}

void Responder::start_stream(const ServerResponse& head) {
  if (connection_ == nullptr) return;
  connection_->keep_alive_ = false;
  connection_->write_head(head, false);
  connection_->enter(HttpConnection::Phase::streaming, std::nullopt);
}

std::size_t Responder::unsent_bytes() const {
  return connection_ == nullptr ? 0 : connection_->stream_.unsent_bytes();
}

void Responder::write(std::string_view bytes) {
  if (connection_ == nullptr || connection_->phase_ != HttpConnection::Phase::streaming) return;
  if (connection_->is_clogged()) {
    connection_->enter(HttpConnection::Phase::dropped, Millis(0));
  } else {
    connection_->stream_.write(bytes);
  }
}

Fd Responder::take_socket() {
  if (connection_ == nullptr) return {};
  HttpConnection& connection = *std::exchange(connection_, nullptr);
  connection.stream_.set_reading(false);
  connection.enter(HttpConnection::Phase::dropped, Millis(0));
  return connection.stream_.duplicate();
}

void Responder::end_stream() {
  if (connection_ != nullptr) connection_->end_answer();
}

}  // namespace kite
