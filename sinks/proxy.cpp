#include <array>

#include "base/text.hpp"
#include "delivery/http_verdict.hpp"
#include "event/body.hpp"

namespace kite {
namespace {

constexpr std::size_t kMaxHeaderBytes = 256 * kKiB;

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

class ProxySink final : public Sink {
 public:
  ProxySink(const Setting& setting, const SinkContext& context)
      : loop_(context.loop),
        target_(Url::parse(setting["target"].text(), {"http", "https"})),
        connect_timeout_(connect_timeout_for(setting)) {
    // A malformed proxy variable is better found now than at the first event.
    proxy_for(target_);
  }

  SinkTraits traits() const override { return {.default_timeout = kDefaultHttpTimeout}; }

  std::unique_ptr<Attempt> deliver(const Delivery& delivery, Done done) override {
    Body body = body_of(*delivery.event);
    Headers headers = forwarded_headers(*delivery.event);
    add_own_headers(headers, delivery);
    set_header(headers, "content-type", body.content_type);
    std::size_t header_bytes = 0;
    for (const auto& [name, value] : headers) header_bytes += name.size() + value.size() + 4;
    if (header_bytes > kMaxHeaderBytes) {
      done(Verdict::rejected(fmt::format("its headers would be larger than the limit of {} KiB",
                                         kMaxHeaderBytes / kKiB)));
      return nullptr;
    }
    return std::make_unique<HttpAttempt>(
        loop_, HttpRequest{target_, std::move(headers), std::move(body.bytes), connect_timeout_},
        std::move(done));
  }

 private:
  Loop& loop_;
  Url target_;
  Millis connect_timeout_;
};

}  // namespace

SinkKind proxy_sink() {
  return {{"proxy",
           "POSTs each event's data, byte for byte, with the webhook's original headers.",
           {{.name = "target",
             .type = types::url("http", "https"),
             .help = "Where to post.",
             .required = true,
             .aliases = {"url"}}},
           {"http"}},
          open_sink<ProxySink>};
}

}  // namespace kite
