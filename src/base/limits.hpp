#pragma once

#include <cstddef>

/// The limits on input that the manual states. Limits of one component stand in its own file.
namespace kite {

inline constexpr std::size_t kKiB = 1024;
inline constexpr std::size_t kMiB = 1024 * kKiB;

inline constexpr std::size_t kMaxEventBytes = 64 * kMiB;
inline constexpr std::size_t kMaxManifestBytes = 1 * kMiB;
inline constexpr std::size_t kMaxHookOutputBytes = 8 * kMiB;
inline constexpr std::size_t kMaxNesting = 1024;

/// How much of an oversized event is kept, so that a person can tell which one it was.
inline constexpr std::size_t kOversizedSampleBytes = 64 * kKiB;

}  // namespace kite
