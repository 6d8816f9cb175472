#include "sources/settings.hpp"

#include <toml++/toml.h>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/limits.hpp"
#include "base/log.hpp"
#include "base/text.hpp"

namespace kite {
namespace {

void warn_if_stray(std::string_view section, const toml::key& key, const std::string& path) {
  const auto meant = closest(key.str(), {"url", "api_key", "team_id"});
  const std::string_view home = meant == "url" ? "server" : "auth";
  if (!meant || (section == home && key.str() == *meant)) return;
  log::warn("{}:{}: {} is ignored; did you mean {} under [{}]?", path, key.source().begin.line,
            key.str(), *meant, home);
}

void warn_of_strays(const toml::table& table, const std::string& path) {
  for (const auto& [name, node] : table) {
    warn_if_stray("", name, path);
    if (!node.is_table()) continue;
    for (const auto& entry : *node.as_table()) warn_if_stray(name.str(), entry.first, path);
  }
}

}  // namespace

std::optional<std::string> settings_path() {
  if (const auto folder = environment("XDG_CONFIG_HOME")) return *folder + "/kite/config.toml";
  if (const auto home = environment("HOME")) return *home + "/.config/kite/config.toml";
  return std::nullopt;
}

SavedSettings read_saved_settings() {
  const auto path = settings_path();
  if (!path || !file_exists(*path)) return {};
  toml::table table;
  try {
    table = toml::parse(read_text_file(*path, kMaxManifestBytes));
  } catch (const toml::parse_error& error) {
    // The library's own text may quote the key that the file holds.
    throw UsageError(R"({}:{}:{}: this is not valid TOML; expected [section] or name = "value")",
                     *path, error.source().begin.line, error.source().begin.column);
  }
  warn_of_strays(table, *path);
  const auto text_at = [&](std::string_view section, std::string_view key) {
    const auto node = table[section][key];
    if (node && !node.is_string()) {
      throw UsageError("{}:{}: [{}] {} must be a string", *path, node.node()->source().begin.line,
                       section, key);
    }
    const auto text = node.value<std::string>();
    return text == "" ? std::nullopt : text;
  };
  return {text_at("server", "url"), text_at("auth", "api_key"), text_at("auth", "team_id")};
}

}  // namespace kite
