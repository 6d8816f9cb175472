#include "io/signatures.hpp"

#include "base/crypto.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace kite {
namespace {

constexpr std::array<std::string_view, 2> kGithubHeaders{"x-hub-signature-256", "x-hub-signature"};
constexpr std::array<std::string_view, 1> kStripeHeaders{"stripe-signature"};
constexpr std::array<std::string_view, 6> kStandardHeaders{"webhook-id",        "webhook-timestamp",
                                                           "webhook-signature", "svix-id",
                                                           "svix-timestamp",    "svix-signature"};

/// Stripe's secrets have the same prefix, but there the whole text is the key.
std::string standard_key(std::string_view secret) {
  constexpr std::string_view kPrefix = "whsec_";
  secret = trim(secret);
  if (secret.starts_with(kPrefix)) secret.remove_prefix(kPrefix.size());
  std::string key = from_base64(secret).value_or("");
  if (key.empty()) throw Error("a Standard Webhooks secret is base64, with or without {}", kPrefix);
  return key;
}

}  // namespace

std::span<const std::string_view> signature_headers(SignatureScheme scheme) {
  if (scheme == SignatureScheme::github) return kGithubHeaders;
  if (scheme == SignatureScheme::stripe) return kStripeHeaders;
  return kStandardHeaders;
}

WebhookKey::WebhookKey(SignatureScheme scheme, std::string_view secret)
    : scheme_(scheme),
      key_(scheme == SignatureScheme::standard_webhooks ? standard_key(secret)
                                                        : std::string(secret)) {}

void WebhookKey::sign(Headers& headers, std::string_view id, Instant now,
                      std::string_view body) const {
  std::erase_if(headers, [this](const auto& header) {
    return is_one_of(header.first, signature_headers(scheme_));
  });
  const std::string timestamp =
      std::to_string(std::chrono::floor<std::chrono::seconds>(now.time_since_epoch()).count());
  const std::string signature = digest(id, timestamp, body);
  switch (scheme_) {
    case SignatureScheme::github:
      headers.emplace_back("x-hub-signature-256", "sha256=" + signature);
      break;
    case SignatureScheme::stripe:
      headers.emplace_back("stripe-signature", fmt::format("t={},v1={}", timestamp, signature));
      break;
    case SignatureScheme::standard_webhooks:
      headers.emplace_back("webhook-id", id);
      headers.emplace_back("webhook-timestamp", timestamp);
      headers.emplace_back("webhook-signature", "v1," + signature);
      break;
  }
}

std::string WebhookKey::digest(std::string_view id, std::string_view timestamp,
                               std::string_view body) const {
  if (scheme_ == SignatureScheme::github) return to_hex(hmac_sha256(key_, body));
  if (scheme_ == SignatureScheme::stripe) {
    return to_hex(hmac_sha256(key_, fmt::format("{}.{}", timestamp, body)));
  }
  return to_base64(hmac_sha256(key_, fmt::format("{}.{}.{}", id, timestamp, body)));
}

}  // namespace kite
