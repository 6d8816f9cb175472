#pragma once

#include <optional>
#include <string>
#include <vector>

#include "manifest/authority.hpp"

namespace kite::trust {

struct Change {
  /// The file that it is in.
  std::string resource;
  /// A JSON pointer.
  std::string path;
  Power power;
  Direction direction;
  /// It holds no value that may be a secret.
  std::string summary;
  std::optional<std::string> base_hash;
  std::optional<std::string> candidate_hash;
};

struct Report {
  std::string base_revision;
  std::string candidate_revision;
  /// By resource, then path.
  std::vector<Change> changes;

  std::size_t count(Direction direction) const;
  bool requires_review() const { return count(Direction::expansion) > 0; }

  /// As `kxm.permission-diff.v1`.
  std::string to_json() const;
};

}  // namespace kite::trust
