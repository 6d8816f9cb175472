#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "event/event.hpp"

/// The webhook request that an event was made from.
namespace kite {

struct Body {
  std::string bytes;
  std::string content_type;
};

/// `kiterawbody`, or else the event's data, byte for byte: decoded when it is base64, or a string
/// that is not JSON.
Body body_of(const Event& event);

/// The pairs in `kiteoriginalheaders`, with names in lower case. They are not checked.
std::vector<std::pair<std::string, std::string>> original_headers(const Event& event);

bool is_json_media_type(std::string_view content_type);

}  // namespace kite
