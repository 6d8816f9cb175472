#pragma once

#include <optional>
#include <string>
#include <vector>

#include "manifest/option.hpp"

/// Which of kite's environment variables a manifest needs, and which its commands get.
namespace kite {

/// `env` of a hook, or of a sink that runs commands.
Option grant_option();
/// For `Command::inherited`.
std::optional<std::vector<std::string>> granted_names(const Setting& grant);

/// The manifest's own `env`.
Option env_option();
/// Those of the list that have no value, directly or in a file.
std::vector<std::string> missing_variables(const Setting& names);

}  // namespace kite
