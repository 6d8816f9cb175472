#include "event/body.hpp"

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "json/check.hpp"

namespace kite {
namespace {

std::string original_content_type(const Event& event) {
  for (auto& [name, value] : original_headers(event)) {
    if (name == "content-type") return std::move(value);
  }
  return {};
}

}  // namespace

bool is_json_media_type(std::string_view content_type) {
  const std::string type = to_lower(trim(content_type.substr(0, content_type.find(';'))));
  return type.ends_with("/json") || type.ends_with("+json");
}

Body body_of(const Event& event) {
  const auto raw = event.member("kiterawbody").string();
  // `data` may be a decoded form of the raw body, and then `datacontenttype` describes only that.
  std::string stated = raw ? original_content_type(event) : "";
  if (stated.empty()) stated = event.member("datacontenttype").text();
  if (stated.empty()) stated = original_content_type(event);
  if (auto bytes = raw ? from_base64(*raw) : std::nullopt)
    return {std::move(*bytes), stated.empty() ? "application/json" : stated};
  if (const auto encoded = event.member("data_base64").string()) {
    return {from_base64(*encoded).value_or(""),
            stated.empty() ? "application/octet-stream" : stated};
  }
  const std::string type = stated.empty() ? "application/json" : stated;
  const json::View data = event.data();
  if (!is_json_media_type(type) && (data.is(json::Kind::string) || !data.has_value())) {
    return {data.text(), type};
  }
  return {std::string(data.raw()), type};
}

std::vector<std::pair<std::string, std::string>> original_headers(const Event& event) {
  const auto text = event.attribute("kiteoriginalheaders");
  if (!text || json::check(*text)) return {};
  std::vector<std::pair<std::string, std::string>> headers;
  for (const auto& [key, value] : json::View(*text).members()) {
    const std::string name = to_lower(key.text());
    if (value.is(json::Kind::string)) headers.emplace_back(name, value.text());
    if (value.is(json::Kind::number)) headers.emplace_back(name, value.raw());
    for (const json::Child& item : value.items()) headers.emplace_back(name, item.value.text());
  }
  return headers;
}

}  // namespace kite
