#pragma once

#include "base/environment.hpp"
#include "base/limits.hpp"
#include "base/utf8.hpp"
#include "event/record.hpp"

namespace kite {

/// The variables that tell a command which event it has. `queue_path` is empty in a trial.
inline Variables event_variables(const Record& record, const std::string& queue_path) {
  const Event& event = *record.event;
  // The kernel refuses to start a command with a huge variable, and a zero byte would end one.
  const auto fitted = [](const std::string& text) {
    std::string value = clip(text, 8 * kKiB);
    std::erase(value, '\0');
    return value;
  };
  return {{"KITE_EVENT_ID", fitted(event.id())},
          {"KITE_EVENT_TYPE", fitted(event.type())},
          {"KITE_EVENT_SOURCE", fitted(event.source())},
          {"KITE_QUEUE", queue_path},
          {"KITE_SEQ", queue_path.empty() ? "" : std::to_string(record.seq)}};
}

}  // namespace kite
