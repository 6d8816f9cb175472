#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "event/event.hpp"
#include "event/field_path.hpp"

namespace kite {

/// What rules ask about an event. Each answer is worked out once, however many rules ask.
/// The event must outlive it.
class Facts {
 public:
  explicit Facts(const Event& event, std::string origin = {})
      : event_(&event), origin_(std::move(origin)) {}

  const Event& event() const { return *event_; }

  /// The name of the source that brought it.
  const std::string& origin() const { return origin_; }

  /// The name of the hook that took it, or empty.
  std::string hook() const { return event_->member("kitehook").text(); }

  /// The type without its action: `com.github.pull_request`.
  std::string_view short_type() const;
  /// The type with its action: `com.github.pull_request.opened`.
  const std::string& long_type();

  /// `kiteactor`, or else `data.sender.login`, or empty.
  const std::string& actor();
  /// `data.ref`, or empty.
  const std::string& ref();

  /// `name` is the path's text, under which the answer is kept; it must outlive this object.
  json::View field(std::string_view name, const FieldPath& path);

 private:
  const json::Index& data();

  const Event* event_;
  std::optional<json::Index> data_;
  std::string origin_;
  std::optional<std::string> long_type_;
  std::optional<std::string> actor_;
  std::optional<std::string> ref_;
  std::unordered_map<std::string_view, json::View> fields_;
};

/// `type` less any action.
std::string_view without_action(std::string_view type);

}  // namespace kite
