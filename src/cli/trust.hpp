#pragma once

#include <functional>

#include "cli/command.hpp"
#include "engine/manifest.hpp"

namespace kite::cli {

Flag trusted_flag();

/// `load`, made to throw a DocumentError when the manifest expands on the one that `--trusted`
/// names. That one is read now, by `load_base`, and never again.
std::function<Manifest()> within_trust(
    const Arguments& arguments, std::function<Manifest()> load,
    const std::function<Manifest(const std::string&, const FileReader&)>& load_base);

}  // namespace kite::cli
