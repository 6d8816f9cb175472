#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>

#include "base/limits.hpp"
#include "http/headers.hpp"
#include "io/acceptor.hpp"
#include "io/tcp.hpp"

namespace kite {

/// The named segments of a path, percent-decoded.
class PathValues {
 public:
  void add(std::string name, std::string value) {
    values_.emplace_back(std::move(name), std::move(value));
  }
  /// Empty if the path has no such segment.
  std::string_view operator[](std::string_view name) const { return find_header(values_, name); }

 private:
  Headers values_;
};

struct ServerRequest {
  std::string method;
  /// As it was sent, without the query.
  std::string path;
  /// Set by the router.
  PathValues path_values;
  std::string query;
  Headers headers;
  std::string body;
};

struct ServerResponse {
  int status = 200;
  Headers headers;
  std::string body;

  static ServerResponse json(int status, std::string text);
  /// `{"error": message}`
  static ServerResponse error(int status, std::string_view message);
};

class HttpConnection;
class Router;

/// The way to answer one request, now or later. Once the client is gone or the answer is complete,
/// every call does nothing.
class Responder : Pinned {
 public:
  explicit Responder(HttpConnection& connection) : connection_(&connection) {}

  void send(const ServerResponse& response);

  /// Starts an answer of unknown length with `head`'s body. The connection closes after it.
  void start_stream(const ServerResponse& head);
  /// A client that lets more than `max_unsent_bytes` pile up is dropped.
  void write(std::string_view bytes);
  void end_stream();
  std::size_t unsent_bytes() const;

  /// For an upgrade: the connection is the caller's from now on.
  Fd take_socket();

  bool is_open() const { return connection_ != nullptr; }
  /// Called if the client leaves before the answer is complete; never from inside these methods.
  void on_gone(Task callback) { on_gone_ = std::move(callback); }

 private:
  friend class HttpConnection;

  HttpConnection* connection_;
  Task on_gone_;
};

struct HttpLimits {
  std::size_t max_body_bytes = 1 * kMiB;
  /// Trailers and chunk extensions count too.
  std::size_t max_head_bytes = 32 * kKiB;
  std::size_t max_connections = 256;
  /// Of the bodies of all requests that are being read. Past it, the largest is refused.
  std::size_t max_buffered_bytes = 64 * kMiB;
  std::size_t max_unsent_bytes = 8 * kMiB;
  /// For a request's head, and for each pause in its body or in reading its answer.
  Millis patience{10'000};
  /// For a whole request.
  Millis request_deadline{120'000};
  /// Between requests. Longer than a reverse proxy's usual minute, so that the proxy closes first.
  Millis keep_alive{75'000};
};

/// HTTP/1.1 with keep-alive, chunked bodies and `Expect: 100-continue`, without TLS.
class HttpServer : Pinned {
 public:
  /// `router` must outlive it. Throws an Error if it cannot listen.
  HttpServer(Loop& loop, ListenAddress address, HttpLimits limits, const Router& router);
  ~HttpServer();

  /// Takes no more connections, and closes each of the others after its next answer.
  void stop_listening() { acceptors_.clear(); }
  bool awaits_requests() const;
  bool is_listening() const { return !acceptors_.empty(); }
  /// With the port that it got.
  const ListenAddress& address() const { return address_; }

 private:
  friend class HttpConnection;

  void welcome(Fd socket);
  void limit_buffered_bytes();

  Loop& loop_;
  ListenAddress address_;
  HttpLimits limits_;
  const Router& router_;
  std::size_t buffered_bytes_ = 0;
  std::list<HttpConnection> connections_;
  std::list<Acceptor> acceptors_;
};

}  // namespace kite
