#pragma once

#include <string>

#include "manifest/document.hpp"

namespace kite {

/// Reads JSON by a declaration. The result is only fit for use if it added no errors.
Setting read_settings(const std::string& json, const Type& type, Diagnostics& diagnostics,
                      const FileReader& read_file);

}  // namespace kite
