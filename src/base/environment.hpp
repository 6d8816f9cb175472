#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace kite {

using Variables = std::vector<std::pair<std::string, std::string>>;

/// An empty variable counts as unset.
std::optional<std::string> environment(const std::string& name);

/// The variable `name`, or the text of the file that `name_FILE` points to.
std::optional<std::string> find_secret(const std::string& name);

/// As `find_secret`; throws a UsageError that names the variable when there is none.
std::string require_secret(const std::string& name);

bool is_variable_name(std::string_view name);

struct Dotenv {
  Variables variables;
  std::vector<std::size_t> unreadable_lines;
};

/// Reads `NAME=value` lines, with optional `export`, quotes and comments. Nothing is expanded.
Dotenv parse_dotenv(std::string_view text);

/// Adds `.env` in the working directory to the environment, which wins. Call before any thread.
void load_dotenv();

}  // namespace kite
