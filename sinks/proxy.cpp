#include <array>
#include <set>

#include "base/crypto.hpp"
#include "base/environment.hpp"
#include "base/text.hpp"
#include "delivery/http_verdict.hpp"
#include "event/body.hpp"
#include "io/signatures.hpp"

namespace kite {
namespace {

constexpr std::size_t kMaxHeaderBytes = 256 * kKiB;

enum class Mode { binary, structured };
constexpr std::array<std::string_view, 2> kModeNames{"binary", "structured"};

/// Credentials, and what described the first hop and would be wrong on this one.
constexpr std::array<std::string_view, 14> kNotForwarded{"authorization",
                                                         "host",
                                                         "content-length",
                                                         "content-encoding",
                                                         "expect",
                                                         "connection",
                                                         "keep-alive",
                                                         "proxy-authenticate",
                                                         "proxy-authorization",
                                                         "proxy-connection",
                                                         "te",
                                                         "trailer",
                                                         "transfer-encoding",
                                                         "upgrade"};

constexpr std::array<std::string_view, 6> kAttributeHeaders{"id",          "source", "type",
                                                            "specversion", "time",   "subject"};

Headers forwarded_headers(const Event& event) {
  Headers headers = original_headers(event);
  const std::string connection = to_lower(find_header(headers, "connection"));
  std::vector<std::string_view> hop_by_hop = split(connection, ',');
  for (std::string_view& name : hop_by_hop) name = trim(name);
  std::erase_if(headers, [&](const auto& header) {
    return is_one_of(header.first, kNotForwarded) || is_one_of(header.first, hop_by_hop);
  });
  return headers;
}

/// The team in a `source` whose path is `/hooks/<team>/<name>`.
std::optional<std::string> team_of(std::string_view source) {
  if (const std::size_t scheme = source.find("://"); scheme != std::string_view::npos) {
    source.remove_prefix(std::min(source.find('/', scheme + 3), source.size()));
  }
  const auto parts = split(source.substr(0, source.find_first_of("?#")), '/');
  if (parts.size() < 4 || !parts[0].empty() || parts[1] != "hooks" || parts[2].empty()) {
    return std::nullopt;
  }
  return std::string(parts[2]);
}

/// The sender of a webhook can never set one of these, even where kite has no value for it.
void add_own_headers(Headers& headers, const Delivery& delivery) {
  const Event& event = *delivery.event;
  const auto own = [&](const std::string& name, const std::optional<std::string>& value) {
    set_header(headers, name, percent_encode(value.value_or("")));
    if (!value) headers.pop_back();
  };
  own("x-kite-source", std::string(source_name(event.type())));
  own("x-kite-event-id", event.id());
  own("x-kite-event-type", event.type());
  own("x-kite-importance", std::string(name_of(delivery.importance)));
  own("x-kite-team-id", team_of(event.source()));
  for (const std::string_view name : kAttributeHeaders) {
    own("ce-" + std::string(name), event.attribute(name));
  }
}

/// Why the manifest may not set this header, or empty.
std::string_view objection_to(const std::string& name, const Setting& sign) {
  if (!is_header_name(name)) return "not a valid name for a header";
  if (name == "authorization") return "a secret is never written here: name it in \"bearer_env\"";
  if (name != "host" && is_one_of(name, kNotForwarded)) {
    return "this header belongs to the connection, and cannot be set";
  }
  if (name.starts_with("x-kite-") ||
      (name.starts_with("ce-") && is_one_of(name.substr(3), kAttributeHeaders))) {
    return "kite sets this header from the event";
  }
  if (sign["scheme"] &&
      is_one_of(name, signature_headers(sign["scheme"].choice<SignatureScheme>()))) {
    return "this header belongs to \"sign\"";
  }
  return {};
}

bool fits_in_header(std::string_view value) { return safe_header_value(value) == trim(value); }

void check_proxy(const Setting& sink, Diagnostics& diagnostics) {
  std::set<std::string> seen;
  for (const Setting& header : sink["headers"].items()) {
    const std::string name = to_lower(header.name());
    if (const std::string_view objection = objection_to(name, sink["sign"]); !objection.empty()) {
      diagnostics.error(header, std::string(objection));
    } else if (!seen.insert(name).second) {
      diagnostics.error(header, "given twice: header names ignore letter case");
    }
  }
  if (sink["envelope"].flag() && sink["mode"].given()) {
    diagnostics.error(sink["mode"], "\"envelope\" chooses the body too; give only one of them");
  }
}

Headers fixed_headers(const Setting& sink) {
  Headers headers;
  for (const Setting& header : sink["headers"].items()) {
    headers.emplace_back(to_lower(header.name()), header.text());
  }
  if (const auto variable = sink["bearer_env"].optional_text()) {
    const std::string token = require_secret(*variable);
    if (trim(token).empty() || !fits_in_header(token)) {
      throw UsageError("the secret {} is blank or has a control character", *variable);
    }
    headers.emplace_back("authorization", fmt::format("Bearer {}", trim(token)));
  }
  return headers;
}

std::optional<WebhookKey> signing_key(const Setting& sign) {
  if (!sign) return std::nullopt;
  const std::string variable = sign["secret_env"].text();
  const std::string secret = require_secret(variable);
  try {
    return WebhookKey(sign["scheme"].choice<SignatureScheme>(), secret);
  } catch (const Error& error) {
    throw UsageError("the secret {} cannot be used: {}", variable, error.what());
  }
}

/// A receiver drops repeats by this, so it depends on the event alone. An event's own id would not
/// do: another source may use it too, and it may hold any character.
std::string message_id(const Event& event) {
  constexpr std::size_t kIdBytes = 16;
  const std::string identity =
      fmt::format("{}:{}{}", event.source().size(), event.source(), event.id());
  return "msg_" + to_hex(sha256(identity).substr(0, kIdBytes));
}

/// An answer can repeat a secret in part, or in any encoding, so no search would find them all.
Verdict verdict_without_body(const HttpAnswer& answer) {
  HttpAnswer bare = answer;
  bare.body.clear();
  return verdict_for(bare);
}

class ProxySink final : public Sink {
 public:
  ProxySink(const Setting& setting, const SinkContext& context)
      : loop_(context.loop),
        target_(Url::parse(setting["target"].text(), {"http", "https"})),
        connect_timeout_(connect_timeout_for(setting)),
        mode_(setting["mode"].choice<Mode>()),
        fixed_headers_(fixed_headers(setting)),
        key_(signing_key(setting["sign"])) {
    // A malformed proxy variable is better found now than at the first event.
    proxy_for(target_);
  }

  SinkTraits traits() const override { return {.default_timeout = kDefaultHttpTimeout}; }

  std::unique_ptr<Attempt> deliver(const Delivery& delivery, Done done) override {
    Body body = body_for(delivery);
    Headers headers = headers_for(delivery, body);
    std::size_t header_bytes = 0;
    for (const auto& [name, value] : headers) header_bytes += name.size() + value.size() + 4;
    if (header_bytes > kMaxHeaderBytes) {
      done(Verdict::rejected(fmt::format("its headers would be larger than the limit of {} KiB",
                                         kMaxHeaderBytes / kKiB)));
      return nullptr;
    }
    const bool has_secrets = key_ || !fixed_headers_.empty() || !target_.credentials.empty();
    return std::make_unique<HttpAttempt>(
        loop_, HttpRequest{target_, std::move(headers), std::move(body.bytes), connect_timeout_},
        std::move(done), has_secrets ? verdict_without_body : verdict_for);
  }

 private:
  Body body_for(const Delivery& delivery) const {
    if (delivery.in_envelope) return {delivery.line(), "application/json"};
    if (mode_ == Mode::structured) return {delivery.event->bytes(), "application/cloudevents+json"};
    return body_of(*delivery.event);
  }

  Headers headers_for(const Delivery& delivery, const Body& body) const {
    // The original headers describe the payload, and would be wrong about any other body.
    const bool is_payload = mode_ == Mode::binary && !delivery.in_envelope;
    Headers headers = is_payload ? forwarded_headers(*delivery.event) : Headers();
    add_own_headers(headers, delivery);
    set_header(headers, "content-type", body.content_type);
    for (const auto& [name, value] : fixed_headers_) set_header(headers, name, value);
    if (key_) key_->sign(headers, message_id(*delivery.event), loop_.now(), body.bytes);
    return headers;
  }

  Loop& loop_;
  Url target_;
  Millis connect_timeout_;
  Mode mode_;
  Headers fixed_headers_;
  std::optional<WebhookKey> key_;
};

}  // namespace

SinkKind proxy_sink() {
  const Type header_value = types::parsed_text("string", [](const std::string& value) {
    if (!fits_in_header(value)) throw Error("a header's value cannot hold a control character");
  });
  const Type sign =
      types::strict_object("Sign", {{.name = "scheme",
                                     .type = types::choice(kSignatureSchemeNames),
                                     .help = "Whose signature the target expects.",
                                     .required = true},
                                    {.name = "secret_env",
                                     .type = types::secret_name(),
                                     .help = "The secret that the target checks with.",
                                     .required = true}});
  return {{"proxy",
           "POSTs each event's data, byte for byte, with the webhook's original headers.",
           {{.name = "target",
             .type = types::url("http", "https"),
             .help = "Where to post.",
             .required = true,
             .aliases = {"url"}},
            {"mode", types::choice(kModeNames),
             "`binary` posts the event's data, and `structured` the whole event.", R"("binary")"},
            {"headers", types::map(header_value), "Added to every request."},
            {"bearer_env", types::secret_name(), "A token to send as `Authorization: Bearer`."},
            {"sign", sign, "Sign each attempt afresh."}},
           {"http"},
           check_proxy},
          open_sink<ProxySink>};
}

}  // namespace kite
