#pragma once

#include <string>
#include <vector>

#include "manifest/document.hpp"

namespace kite {

/// Each document that is not empty, with aliases and `<<` expanded. Plain scalars are typed as in
/// YAML 1.2, and numbers keep their digits. Throws a DocumentError.
std::vector<Document> parse_yaml(const std::string& file_name, std::string text);

}  // namespace kite
