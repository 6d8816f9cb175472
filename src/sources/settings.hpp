#pragma once

#include <optional>
#include <string>

namespace kite {

inline constexpr const char* kDefaultRelayUrl = "ws://localhost:7700/ws";

/// What `config.toml` says. The environment and flags come before it.
struct SavedSettings {
  std::optional<std::string> url;
  std::optional<std::string> api_key;
  std::optional<std::string> team_id;
};

/// Nothing if the environment names no home.
std::optional<std::string> settings_path();

/// Empty if there is no file. Throws a UsageError, with the line, for one that is malformed.
SavedSettings read_saved_settings();

}  // namespace kite
