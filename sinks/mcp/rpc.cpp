#include "sinks/mcp/rpc.hpp"

#include <fmt/format.h>

#include <utility>

#include "base/text.hpp"
#include "base/utf8.hpp"
#include "json/check.hpp"
#include "version.hpp"

namespace kite::mcp {
namespace {

constexpr std::size_t kMaxQuotedBytes = 200;

constexpr std::string_view kVersionKey = "io.modelcontextprotocol/protocolVersion";
constexpr std::string_view kCapabilitiesKey = "io.modelcontextprotocol/clientCapabilities";

/// Their modern results must say how long they may be kept.
constexpr std::array<std::string_view, 6> kCacheable{"server/discover", "tools/list",
                                                     "prompts/list",    "resources/list",
                                                     "resources/read",  "resources/templates/list"};

json::Object addressed_to(json::View id) {
  json::Object response = json::Object().add("jsonrpc", "2.0");
  if (!id.is(json::Kind::absent)) response.add("id", id);
  return response;
}

}  // namespace

json::Array all_versions() {
  json::Array versions = json::Array().add(kModernVersion);
  for (const std::string_view version : kLegacyVersions) versions.add(version);
  return versions;
}

json::View unknown_id(std::string_view version) {
  return is_one_of(version, kLegacyVersions) && version < "2025-11-25" ? json::View("null")
                                                                       : json::View();
}

json::Object server_info() { return json::Object().add("name", "kite").add("version", kVersion); }

Fault unsupported_version(std::string_view requested) {
  return {Code::unsupported_version, "unsupported protocol version " + excerpt(requested),
          json::Object().add("supported", all_versions()).add("requested", requested)};
}

std::string excerpt(std::string_view text) { return json::quote(clip(text, kMaxQuotedBytes)); }

Message::Message(std::string_view text) {
  if (text.size() > kMaxMessageBytes) {
    fault_ = {Code::invalid_request,
              fmt::format("the message is larger than {} bytes", kMaxMessageBytes)};
  } else if (const auto error = json::check(text)) {
    fault_ = {Code::parse_error,
              fmt::format("invalid JSON at byte {}: {}", error->offset, error->message)};
  } else {
    text_ = json::minify(text);
    if (!is_batch()) fault_ = read();
  }
}

std::optional<Fault> Message::read() {
  const json::View all = json();
  if (!all["jsonrpc"].equals("2.0")) {
    return Fault{Code::invalid_request, R"(expected an object with "jsonrpc": "2.0")"};
  }
  method_ = all["method"].text();
  if (method_.empty()) {
    // kite asks nothing, so a response is stray. Answering it could start an endless exchange.
    if (all["result"].has_value() || all["error"].has_value()) return std::nullopt;
    return Fault{Code::invalid_request, R"("method" must be a string)"};
  }
  if (all["id"].is(json::Kind::absent)) return std::nullopt;
  if (!id().has_value()) return Fault{Code::invalid_request, R"("id" must be a string or number)"};
  if (params().has_value() && !params().is(json::Kind::object)) {
    return Fault{Code::invalid_params, R"("params" must be an object)"};
  }
  const auto named = version();
  if (!named || is_one_of(*named, kLegacyVersions) || method_ == "initialize") return std::nullopt;
  is_modern_ = true;
  if (*named != kModernVersion) return unsupported_version(*named);
  if (!params()["_meta"][kCapabilitiesKey].is(json::Kind::object)) {
    return Fault{Code::invalid_params, fmt::format("_meta lacks the object {}", kCapabilitiesKey)};
  }
  return std::nullopt;
}

json::View Message::id() const {
  const json::View given = json()["id"];
  return given.is(json::Kind::string) || given.is(json::Kind::number) ? given : json::View();
}

std::optional<std::string> Message::version() const {
  return params()["_meta"][kVersionKey].string();
}

json::Object Fault::to_json() const {
  json::Object error = json::Object().add("code", static_cast<int>(code)).add("message", message);
  return data ? error.add("data", *data) : error;
}

Answer error_answer(json::View id, const Fault& fault) {
  return {addressed_to(id).add("error", fault.to_json()).text(), fault.code};
}

Answer result_answer(const Message& request, json::Object result, json::Object meta) {
  if (request.is_modern()) {
    result.add("resultType", "complete");
    if (is_one_of(request.method(), kCacheable))
      result.add("ttlMs", 0).add("cacheScope", "private");
    result.add("_meta", meta.add("io.modelcontextprotocol/serverInfo", server_info()));
  }
  return {addressed_to(request.id()).add("result", result).text()};
}

std::string notification(std::string_view method, const json::Object& params) {
  return json::Object().add("jsonrpc", "2.0").add("method", method).add("params", params).text();
}

void Call::succeed(json::Object result, json::Object meta) {
  close(result_answer(request_, std::move(result), std::move(meta)));
}

json::Object Call::subscription_meta() const {
  return json::Object().add("io.modelcontextprotocol/subscriptionId", request_.id());
}

void Call::hold() const {
  if (outlet_.hold) outlet_.hold();
}

void Call::close(const Answer& answer) {
  if (is_open()) std::exchange(outlet_, {}).answer(answer);
}

}  // namespace kite::mcp
