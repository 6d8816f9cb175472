#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/limits.hpp"
#include "base/pinned.hpp"
#include "json/build.hpp"

/// JSON-RPC as the Model Context Protocol uses it. Its two generations are called as in its
/// specification: a "legacy" client starts with `initialize`, and a "modern" one names its version
/// in every request.
namespace kite::mcp {

inline constexpr std::size_t kMaxMessageBytes = 1 * kMiB;

inline constexpr std::string_view kModernVersion = "2026-07-28";
/// Newest first.
inline constexpr std::array<std::string_view, 4> kLegacyVersions{"2025-11-25", "2025-06-18",
                                                                 "2025-03-26", "2024-11-05"};
json::Array all_versions();
json::Object server_info();

/// The id of an error whose request has none that can be read. Since 2025-11-25 it is absent. The
/// schemas before that have no form for such an error, so JSON-RPC's null holds.
json::View unknown_id(std::string_view version);

enum class Code {
  parse_error = -32700,
  invalid_request = -32600,
  method_not_found = -32601,
  invalid_params = -32602,
  internal_error = -32603,
  legacy_resource_not_found = -32002,
  header_mismatch = -32020,
  unsupported_version = -32022,
  not_found = -32023,
  forbidden = -32024,
  resource_exhausted = -32025,
  unsupported = -32026,
  callback_endpoint_error = -32027,
};

struct Fault {
  Code code;
  std::string message;
  std::optional<json::Object> data;

  json::Object to_json() const;
};

/// Thrown to answer a request with that fault.
struct Refusal : std::exception {
  explicit Refusal(Fault why) : fault(std::move(why)) {}

  const char* what() const noexcept override { return fault.message.c_str(); }

  Fault fault;
};

Fault unsupported_version(std::string_view requested);

/// A client's text, made short enough for an error message.
std::string excerpt(std::string_view text);

/// One message from a client.
class Message {
 public:
  explicit Message(std::string_view text);

  /// Why it cannot be served, whatever its method.
  const std::optional<Fault>& fault() const { return fault_; }
  bool is_batch() const { return json().is(json::Kind::array); }
  bool is_request() const { return !method_.empty() && id().has_value(); }
  bool is_modern() const { return is_modern_; }

  json::View json() const { return json::View(text_); }
  /// Absent unless it is a string or a number.
  json::View id() const;
  const std::string& method() const { return method_; }
  json::View params() const { return json()["params"]; }
  /// The version in its `_meta`.
  std::optional<std::string> version() const;

 private:
  std::optional<Fault> read();

  std::string text_;
  std::string method_;
  bool is_modern_ = false;
  std::optional<Fault> fault_;
};

struct Answer {
  /// Empty if there is nothing to say: to a notification, or after a cancellation.
  std::string text;
  std::optional<Code> code;
};

Answer error_answer(json::View id, const Fault& fault);
Answer result_answer(const Message& request, json::Object result, json::Object meta = {});
std::string notification(std::string_view method, const json::Object& params);

/// Sends a notification. Returns false if the client cannot take it now.
using Push = std::function<bool(const std::string&)>;

/// The way back to the sender of one message.
struct Outlet {
  /// Called exactly once.
  std::function<void(const Answer&)> answer;
  /// For notifications that belong to the request. Only a batch has none.
  Push push;
  /// The answer will be a while. May be empty.
  std::function<void()> hold;
  /// The client has yet to read much of what was pushed. May be empty.
  std::function<bool()> is_behind;
};

/// A request until it is answered or cancelled. After that, every method does nothing.
class Call : Pinned {
 public:
  Call(Message request, Outlet outlet) : request_(std::move(request)), outlet_(std::move(outlet)) {}

  const Message& request() const { return request_; }
  bool is_open() const { return outlet_.answer != nullptr; }

  void succeed(json::Object result, json::Object meta = {});
  void fail(const Fault& fault) { close(error_answer(request_.id(), fault)); }
  void cancel() { close({}); }
  bool push(const std::string& message) const { return outlet_.push && outlet_.push(message); }
  void hold() const;
  bool is_behind() const { return outlet_.is_behind && outlet_.is_behind(); }
  /// The `_meta` of what belongs to a request that lasts.
  json::Object subscription_meta() const;

 private:
  void close(const Answer& answer);

  Message request_;
  Outlet outlet_;
};

using CallPtr = std::shared_ptr<Call>;

}  // namespace kite::mcp
