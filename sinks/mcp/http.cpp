// The Streamable HTTP transport. Legacy clients get a session and a GET stream for notifications;
// a modern request stands alone.
#include <algorithm>
#include <map>

#include "base/crypto.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "http/credential.hpp"
#include "http/router.hpp"
#include "http/url.hpp"
#include "sinks/mcp/server.hpp"

namespace kite::mcp {
namespace {

constexpr std::string_view kEndpoint = "/mcp";
constexpr std::string_view kSessionHeader = "mcp-session-id";
constexpr std::string_view kVersionHeader = "mcp-protocol-version";
/// Few clients end their session, so past this the one that was idle longest goes.
constexpr std::size_t kMaxSessions = 1024;
constexpr std::size_t kSessionIdBytes = 16;
constexpr std::size_t kSendAheadBytes = 64 * kKiB;
/// Proxies and clients close a stream that stays silent.
constexpr Millis kKeepAliveInterval{15'000};

using ResponderPtr = std::shared_ptr<Responder>;

ServerResponse refusal(int status, std::string why, const Headers& headers = {}) {
  ServerResponse response =
      ServerResponse::json(status, error_answer({}, {Code::invalid_request, std::move(why)}).text);
  response.headers.insert(response.headers.end(), headers.begin(), headers.end());
  return response;
}

bool is_loopback_url(std::string_view text) {
  try {
    return Url::parse(std::string(text), {"http", "https"}).is_loopback();
  } catch (const Error&) {
    return false;
  }
}

/// A header's value, which is in base64 if it could not be sent as it is.
std::optional<std::string> decoded(std::string_view value) {
  constexpr std::string_view kOpening = "=?base64?";
  if (!value.starts_with(kOpening) || !value.substr(kOpening.size()).ends_with("?=")) {
    return std::string(value);
  }
  return from_base64(value.substr(kOpening.size(), value.size() - kOpening.size() - 2));
}

/// Gateways act on the headers, so these must say what the body says.
std::optional<Fault> check_headers(const Headers& headers, const Message& message) {
  const std::string_view version = find_header(headers, kVersionHeader);
  const std::string& method = message.method();
  const auto mismatch = [](std::string_view header) {
    return Fault{Code::header_mismatch,
                 fmt::format("the header {} is missing, or differs from the body", header)};
  };
  if (!message.is_modern()) {
    if (version.empty() || is_one_of(version, kLegacyVersions) || method == "initialize") return {};
    if (version != kModernVersion) return unsupported_version(version);
    if (!message.is_request() && !message.is_batch()) return {};
    if (message.version()) return mismatch("MCP-Protocol-Version");
    return Fault{Code::invalid_params, "_meta lacks io.modelcontextprotocol/protocolVersion"};
  }
  if (message.version() != version) return mismatch("MCP-Protocol-Version");
  if (message.fault()) return message.fault();
  if (find_header(headers, "mcp-method") != method) return mismatch("Mcp-Method");
  const bool by_uri = method == "resources/read";
  if ((by_uri || method == "tools/call" || method == "prompts/get" ||
       Events::names_an_event(method)) &&
      decoded(find_header(headers, "mcp-name")) !=
          message.params()[by_uri ? "uri" : "name"].text()) {
    return mismatch("Mcp-Name");
  }
  return {};
}

int status_of(const Answer& answer, bool is_modern) {
  if (answer.code == Code::parse_error || answer.code == Code::invalid_request) return 400;
  // To a legacy client, 404 would mean that its session is over.
  return is_modern && answer.code == Code::method_not_found ? 404 : 200;
}

/// An HTTP response: one JSON answer, or else server-sent events from the first that is needed.
class Response {
 public:
  explicit Response(ResponderPtr responder) : responder_(std::move(responder)) {}

  bool is_open() const { return responder_->is_open(); }
  bool is_behind() const { return responder_->unsent_bytes() > kSendAheadBytes; }

  void start_stream() {
    if (std::exchange(is_streaming_, true)) return;
    responder_->start_stream({200,
                              {{"content-type", "text/event-stream"},
                               {"cache-control", "no-cache"},
                               {"x-accel-buffering", "no"}}});
  }

  bool push(const std::string& text) {
    start_stream();
    responder_->write("event: message\ndata: " + text + "\n\n");
    return is_open();
  }

  void keep_alive() const { responder_->write(":\n\n"); }

  void finish(const std::string& text, int status = 200, const Headers& headers = {}) {
    if (is_streaming_) {
      if (!text.empty()) push(text);
      responder_->end_stream();
      return;
    }
    ServerResponse whole = text.empty() ? ServerResponse{202} : ServerResponse::json(status, text);
    whole.headers.insert(whole.headers.end(), headers.begin(), headers.end());
    responder_->send(whole);
  }

 private:
  ResponderPtr responder_;
  bool is_streaming_ = false;
};

class HttpSink final : public ServerSink {
 public:
  HttpSink(const Setting& setting, const SinkContext& context)
      : ServerSink(setting, context),
        loop_(context.loop),
        token_(setting["token_env"].optional_text()),
        keep_alive_(loop_.timer([this] { keep_alive(); })),
        router_({.screen = std::bind_front(&HttpSink::refusal_of_stranger, this),
                 .error = [](int status, const std::string& why) { return refusal(status, why); },
                 .not_found = fmt::format("MCP is at {}", kEndpoint),
                 .refuses_early = false}),
        mount_(router_, {.paths = {PathPattern(kEndpoint)},
                         .screen = refusal_of_method,
                         .handle = std::bind_front(&HttpSink::handle, this)}),
        http_(loop_, ListenAddress::parse(setting["listen"].text()),
              {.max_body_bytes = kMaxMessageBytes,
               .max_connections = HttpLimits().max_connections + Streams::kMax},
              router_) {
    log::info("sink {}: serving MCP at http://{}{}", context.name, http_.address().text(),
              kEndpoint);
  }

  ~HttpSink() override { server().stop_waiting(); }

 private:
  struct Client {
    SessionPtr session;
    std::shared_ptr<Response> stream;
    Millis last_seen{0};

    bool is_listening() const { return stream && stream->is_open(); }
  };

  std::optional<ServerResponse> refusal_of_stranger(const ServerRequest& request) const {
    const std::string_view origin = find_header(request.headers, "origin");
    if (!origin.empty() && !is_loopback_url(origin))
      return refusal(403, "this Origin is not allowed");
    if (token_) {
      if (!token_->is_presented_in(request)) {
        return refusal(401, "the bearer token is missing or wrong",
                       {{"www-authenticate", "Bearer"}});
      }
    } else if (!is_loopback_url(fmt::format("http://{}", find_header(request.headers, "host")))) {
      // A web page whose name was pointed at this machine sends no Origin with a GET.
      return refusal(403, "without token_env, the Host must be a loopback name");
    }
    return {};
  }

  /// Which methods are allowed depends on the session, so the router cannot check them.
  static std::optional<ServerResponse> refusal_of_method(const ServerRequest& request) {
    const std::string session(find_header(request.headers, kSessionHeader));
    if (request.method == "POST") {
      const std::string type = to_lower(find_header(request.headers, "content-type"));
      if (trim(std::string_view(type).substr(0, type.find(';'))) == "application/json") return {};
      return refusal(415, "the Content-Type must be application/json");
    }
    if (session.empty() || (request.method != "GET" && request.method != "DELETE")) {
      return refusal(405, "use POST, or GET or DELETE with an Mcp-Session-Id",
                     {{"allow", session.empty() ? "POST" : "GET, POST, DELETE"}});
    }
    return {};
  }

  void handle(const ServerRequest& request, const ResponderPtr& responder) {
    const std::string id(find_header(request.headers, kSessionHeader));
    if (request.method == "POST") {
      post(request, id, responder);
    } else if (Client* client = find_client(id, *responder)) {
      if (client->stream) client->stream->finish({});
      if (request.method == "DELETE") {
        clients_.erase(id);
        responder->send({204});
        return;
      }
      client->stream = track(responder);
      client->stream->start_stream();
      server().catch_up();
    }
  }

  void post(const ServerRequest& request, const std::string& id, const ResponderPtr& responder) {
    Message message(request.body);
    if (const auto fault = check_headers(request.headers, message)) {
      responder->send(ServerResponse::json(400, error_answer(message.id(), *fault).text));
      return;
    }
    SessionPtr session = std::make_shared<Session>();
    session->version = find_header(request.headers, kVersionHeader);
    const bool is_modern = message.is_modern();
    const bool starts = message.is_request() && message.method() == "initialize";
    if (!id.empty() && !is_modern && !starts) {
      const Client* client = find_client(id, *responder);
      if (client == nullptr) return;
      session = client->session;
    }
    const auto response = track(responder);
    Outlet outlet{.answer =
                      [this, response, is_modern,
                       greeted = starts ? session : nullptr](const Answer& answer) {
                        Headers headers;
                        if (greeted && !answer.code)
                          headers.emplace_back(kSessionHeader, admit(greeted->version));
                        response->finish(answer.text, status_of(answer, is_modern), headers);
                      },
                  .push = [response](const std::string& text) { return response->push(text); },
                  .is_behind = [response] { return response->is_behind(); }};
    if (contains(find_header(request.headers, "accept"), "text/event-stream")) {
      outlet.hold = [response] { response->start_stream(); };
    }
    const auto calls = server().receive(session, std::move(message), std::move(outlet));
    // Weak, because a call holds its responder.
    responder->on_gone([weak = std::vector<std::weak_ptr<Call>>(calls.begin(), calls.end())] {
      for (const auto& one : weak) {
        if (const CallPtr call = one.lock()) call->cancel();
      }
    });
  }

  /// Answers the request itself if there is no such client.
  Client* find_client(const std::string& id, Responder& responder) {
    const auto found = clients_.find(id);
    if (found == clients_.end()) {
      responder.send(refusal(404, "the session has ended; send initialize again"));
      return nullptr;
    }
    found->second.last_seen = loop_.uptime();
    return &found->second;
  }

  /// Starts a session, and returns its id.
  std::string admit(const std::string& version) {
    if (clients_.size() >= kMaxSessions) {
      const auto claim = [](const Client& one) {
        return std::pair(one.is_listening(), one.last_seen);
      };
      clients_.erase(std::min_element(
          clients_.begin(), clients_.end(),
          [&](const auto& a, const auto& b) { return claim(a.second) < claim(b.second); }));
    }
    std::string id = to_hex(random_bytes(kSessionIdBytes));
    clients_[id] = {.session = server().open_session([this, id](const std::string& text) {
                      const auto found = clients_.find(id);
                      return found != clients_.end() && found->second.is_listening() &&
                             found->second.stream->push(text);
                    }),
                    .last_seen = loop_.uptime()};
    clients_[id].session->version = version;
    return id;
  }

  std::shared_ptr<Response> track(const ResponderPtr& responder) {
    responses_.remove_if([](const auto& response) { return !response->is_open(); });
    if (!keep_alive_->active()) keep_alive_->start(kKeepAliveInterval);
    return responses_.emplace_back(std::make_shared<Response>(responder));
  }

  void keep_alive() {
    responses_.remove_if([](const auto& response) { return !response->is_open(); });
    for (const auto& response : responses_) response->keep_alive();
    if (!responses_.empty()) keep_alive_->start(kKeepAliveInterval);
  }

  Loop& loop_;
  std::optional<Credential> token_;
  std::map<std::string, Client> clients_;
  std::list<std::shared_ptr<Response>> responses_;
  std::unique_ptr<Timer> keep_alive_;
  Router router_;
  Router::Mount mount_;
  HttpServer http_;
};

}  // namespace

std::unique_ptr<Sink> open_http(const Setting& setting, const SinkContext& context) {
  return std::make_unique<HttpSink>(setting, context);
}

}  // namespace kite::mcp
