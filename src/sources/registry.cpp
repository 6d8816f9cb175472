#include "base/limits.hpp"
#include "sources/relay.hpp"
#include "sources/source.hpp"

namespace kite {

const std::vector<SourceKind>& source_kinds() {
  static const std::vector<SourceKind> kinds{relay_source()};
  return kinds;
}

std::string oversized_fault(std::size_t size) {
  return fmt::format("it is too large: {} bytes, and the limit is {} MiB", size,
                     kMaxEventBytes / kMiB);
}

}  // namespace kite
