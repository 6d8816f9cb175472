#include "queue/location.hpp"

#include <algorithm>
#include <filesystem>
#include <functional>

#include "base/crypto.hpp"
#include "base/environment.hpp"
#include "base/error.hpp"

namespace kite::queue {
namespace {

/// Short enough for the control socket's name to fit in an address.
constexpr std::size_t kMaxStemBytes = 48;

/// A folder of their own, so that no name can mean Kite 0.2's `queue.db`.
std::string queues_folder() {
  if (const auto folder = environment("KITE_DATA_DIR")) return *folder + "/queues";
  if (const auto folder = environment("XDG_DATA_HOME")) return *folder + "/kite/queues";
  if (const auto home = environment("HOME")) return *home + "/.local/share/kite/queues";
  throw UsageError("there is no folder for the queue: set KITE_DATA_DIR, or pass --queue");
}

bool is_safe(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' ||
         c == '_' || c == '.';
}

}  // namespace

std::string default_path(std::string_view name) {
  std::string stem(name.substr(0, kMaxStemBytes));
  std::replace_if(stem.begin(), stem.end(), std::not_fn(is_safe), '_');
  if (stem.starts_with('.')) stem.front() = '_';
  if (stem != name) stem += "-" + to_hex(sha256(name).substr(0, 6));
  return fmt::format("{}/{}.db", queues_folder(), stem);
}

std::vector<std::string> existing_paths() {
  std::vector<std::string> paths;
  std::error_code no_folder;
  for (const auto& entry : std::filesystem::directory_iterator(queues_folder(), no_folder)) {
    if (entry.path().extension() == ".db") paths.push_back(entry.path());
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

}  // namespace kite::queue
