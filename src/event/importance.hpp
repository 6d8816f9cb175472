#pragma once

#include <array>
#include <optional>
#include <string_view>

namespace kite {

/// The numbers are stored in the queue.
enum class Importance { low = 0, normal = 1, high = 2, critical = 3 };

inline constexpr std::array<std::string_view, 4> kImportanceNames{"low", "normal", "high",
                                                                  "critical"};

inline std::string_view name_of(Importance importance) {
  return kImportanceNames.at(static_cast<std::size_t>(importance));
}

}  // namespace kite
