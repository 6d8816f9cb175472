#include "sinks/mcp/events/callback.hpp"

#include "base/crypto.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "lib/webhooks/provider.hpp"
#include "lib/webhooks/signing_keys.hpp"

namespace kite::mcp {
namespace {

HttpRequest signed_request(const Post::Letter& letter, Instant now, Millis timeout) {
  static const Signature scheme = Provider("standard_webhooks").signatures.front();
  // Longer than the deadline, so that only the deadline says "timeout".
  HttpRequest request{.url = letter.url,
                      .headers = {{"content-type", "application/json"},
                                  {"x-mcp-subscription-id", letter.subscription}},
                      .body = letter.body,
                      .connect_timeout = 2 * timeout};
  std::vector<std::string> signatures;
  for (const std::string& secret : letter.secrets) {
    SigningKeys keys({scheme});
    keys.add(secret);
    keys.sign(request.headers, {request.headers, letter.body}, letter.id, now);
    signatures.emplace_back(find_header(request.headers, "webhook-signature"));
  }
  set_header(request.headers, "webhook-signature", join(signatures, " "));
  return request;
}

std::string_view category_of(const HttpAnswer& answer) {
  if (answer.status == 0) return answer.has_tls_fault ? "tls_error" : "connection_refused";
  if (answer.ok()) return {};
  return answer.status >= 500 ? "http_5xx" : "http_4xx";
}

}  // namespace

Post::Post(Loop& loop, const Letter& letter, Millis timeout,
           const std::function<void(const Result&)>& done)
    : deadline_(loop.timer([this, done, timeout] {
        // A receiver that has said 200 has the event, even if it never ends its body.
        const HttpAnswer answer{.status = call_.status_so_far(),
                                .error = "no answer in " + format_duration(timeout),
                                .unreachable = true};
        const auto report = done;
        report({answer, answer.status == 0 ? "timeout" : category_of(answer)});
      })),
      call_(loop, signed_request(letter, loop.now(), timeout), [done](const HttpAnswer& answer) {
        done({answer, category_of(answer)});
      }) {
  deadline_->start(timeout);
}

std::string control_id(std::string_view type) {
  return fmt::format("msg_{}_{}", type, to_hex(random_bytes(16)));
}

bool is_callback_secret(std::string_view text) {
  constexpr std::string_view kPrefix = "whsec_";
  if (!text.starts_with(kPrefix) || text.find_first_of("\r\n") != std::string_view::npos)
    return false;
  const auto key = from_base64(text.substr(kPrefix.size()));
  return key && key->size() >= 24 && key->size() <= 64;
}

CallbackHost::CallbackHost(const std::string& text)
    : has_port_(contains(text, ":") && !text.ends_with(']')) {
  if (text.empty() || text.find_first_of("/*@?#") != std::string::npos)
    throw Error("expected one host, such as hooks.example.com or 127.0.0.1:8443");
  url_ = Url::parse("https://" + text, {"https"});
}

bool CallbackHost::covers(const Url& url) const {
  return to_lower(url.host) == to_lower(url_.host) && (!has_port_ || url.port == url_.port);
}

}  // namespace kite::mcp
