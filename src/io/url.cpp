#include "io/url.hpp"

#include <arpa/inet.h>
#include <curl/curl.h>

#include <array>
#include <memory>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace kite {
namespace {

std::string part_of(CURLU* url, CURLUPart part, unsigned flags = 0) {
  char* raw = nullptr;
  if (curl_url_get(url, part, &raw, flags) != CURLUE_OK) return {};
  const std::unique_ptr<char, decltype(&curl_free)> owned(raw, curl_free);
  return raw;
}

std::string without_brackets(std::string_view host) {
  return std::string(host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2)
                                                                  : host);
}

/// The 4 or 16 bytes of a numeric address; empty for a name.
std::string address_bytes(const std::string& host) {
  std::array<char, sizeof(in6_addr)> bytes{};
  if (inet_pton(AF_INET, host.c_str(), bytes.data()) == 1) return {bytes.data(), sizeof(in_addr)};
  if (inet_pton(AF_INET6, host.c_str(), bytes.data()) == 1) return {bytes.data(), bytes.size()};
  return {};
}

bool in_block(const std::string& host, std::string_view block) {
  const std::size_t slash = block.find('/');
  const std::string address = address_bytes(host);
  const std::string network = address_bytes(without_brackets(block.substr(0, slash)));
  if (address.empty() || address.size() != network.size()) return false;
  const std::uint64_t all = address.size() * 8;
  const std::uint64_t bits =
      slash == std::string_view::npos ? all : parse_unsigned(block.substr(slash + 1)).value_or(all);
  for (std::size_t bit = 0; bit < std::min(bits, all); ++bit) {
    const auto differing = static_cast<unsigned char>(address[bit / 8] ^ network[bit / 8]);
    if ((differing & (0x80U >> (bit % 8))) != 0) return false;
  }
  return true;
}

std::optional<std::string> in_either_case(const std::string& upper_case_name) {
  if (auto value = environment(to_lower(upper_case_name))) return value;
  return environment(upper_case_name);
}

}  // namespace

Url Url::parse(const std::string& text, std::initializer_list<std::string_view> schemes) {
  std::vector<std::string> prefixes;
  for (const std::string_view scheme : schemes) prefixes.push_back(std::string(scheme) + "://");
  Url url;
  url.text = text;
  url.scheme = to_lower(text.substr(0, text.find("://")));
  if (!contains(text, "://") || !is_one_of(url.scheme, schemes)) {
    throw Error("expected a URL that starts with {}", join(prefixes, " or "));
  }
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  const CURLUcode code =
      curl_url_set(parsed.get(), CURLUPART_URL, text.c_str(), CURLU_NON_SUPPORT_SCHEME);
  if (code != CURLUE_OK) throw Error("the URL is malformed: {}", curl_url_strerror(code));

  url.host = without_brackets(to_lower(part_of(parsed.get(), CURLUPART_HOST)));
  url.port = static_cast<std::uint16_t>(
      parse_unsigned(part_of(parsed.get(), CURLUPART_PORT)).value_or(url.secure() ? 443 : 80));
  url.path_and_query = part_of(parsed.get(), CURLUPART_PATH);
  if (const std::string query = part_of(parsed.get(), CURLUPART_QUERY); !query.empty()) {
    url.path_and_query += "?" + query;
  }
  if (const std::string user = part_of(parsed.get(), CURLUPART_USER, CURLU_URLDECODE);
      !user.empty()) {
    url.credentials = user + ":" + part_of(parsed.get(), CURLUPART_PASSWORD, CURLU_URLDECODE);
  }
  return url;
}

bool Url::is_loopback() const { return is_loopback_host(host); }

std::string Url::authority() const {
  const std::string full = join_host_port(host, port);
  return port == (secure() ? 443 : 80) ? full.substr(0, full.rfind(':')) : full;
}

bool is_loopback_host(const std::string& host) {
  return host == "localhost" || host.ends_with(".localhost") || in_block(host, "127.0.0.0/8") ||
         in_block(host, "::1");
}

std::string join_host_port(const std::string& host, std::uint16_t port) {
  return contains(host, ":") ? fmt::format("[{}]:{}", host, port)
                             : fmt::format("{}:{}", host, port);
}

bool bypasses_proxy(const Url& target, std::string_view no_proxy) {
  const std::string own_port = fmt::format(":{}", target.port);
  std::string list = to_lower(no_proxy);
  std::replace(list.begin(), list.end(), ' ', ',');
  for (std::string_view entry : split(list, ',')) {
    if (entry == "*" || in_block(target.host, entry)) return true;
    if (entry.ends_with(own_port)) entry.remove_suffix(own_port.size());
    if (entry.starts_with('*')) entry.remove_prefix(1);
    if (entry.starts_with('.')) entry.remove_prefix(1);
    if (!entry.empty() && ("." + target.host).ends_with("." + without_brackets(entry))) return true;
  }
  return false;
}

std::optional<Url> proxy_for(const Url& target) {
  if (target.is_loopback() || bypasses_proxy(target, in_either_case("NO_PROXY").value_or(""))) {
    return std::nullopt;
  }
  const std::string name = target.secure() ? "HTTPS_PROXY" : "HTTP_PROXY";
  const auto value = in_either_case(name);
  if (!value) return std::nullopt;
  try {
    return Url::parse(contains(*value, "://") ? *value : "http://" + *value, {"http"});
  } catch (const Error& error) {
    throw UsageError("{}: {}", name, error.what());
  }
}

}  // namespace kite
