#pragma once

#include "cli/command.hpp"
#include "engine/manifest.hpp"

namespace kite::cli {

inline Flag serve_flag() {
  return {"--serve", "", "Read the manifest as kite serve does, which needs no sink"};
}

inline Manifest load_as_asked(const Arguments& arguments, const std::string& path,
                              const FileReader& read_file = read_settings_file) {
  return arguments.has("--serve") ? Manifest::for_serving(path, read_file)
                                  : Manifest::load(path, read_file);
}

}  // namespace kite::cli
