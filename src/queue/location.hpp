#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kite::queue {

/// The queue of the manifest with this name, under `KITE_DATA_DIR` or the XDG data folder.
/// Different names never share a file.
std::string default_path(std::string_view name);

/// The queues in that folder, sorted.
std::vector<std::string> existing_paths();

}  // namespace kite::queue
