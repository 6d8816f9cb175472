#include "http/url.hpp"

#include <curl/curl.h>

#include <memory>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "io/address.hpp"

namespace kite {
namespace {

std::string part_of(CURLU* url, CURLUPart part, unsigned flags = 0) {
  char* raw = nullptr;
  if (curl_url_get(url, part, &raw, flags) != CURLUE_OK) return {};
  const std::unique_ptr<char, decltype(&curl_free)> owned(raw, curl_free);
  return raw;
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
  const std::string user = part_of(parsed.get(), CURLUPART_USER, CURLU_URLDECODE);
  const std::string password = part_of(parsed.get(), CURLUPART_PASSWORD, CURLU_URLDECODE);
  if (!user.empty() || !password.empty()) url.credentials = user + ":" + password;
  return url;
}

bool Url::is_loopback() const { return is_loopback_host(host); }

std::string Url::authority() const {
  const std::string full = join_host_port(host, port);
  return port == (secure() ? 443 : 80) ? full.substr(0, full.rfind(':')) : full;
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
