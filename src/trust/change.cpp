#include "trust/change.hpp"

#include <algorithm>

#include "base/utf8.hpp"
#include "json/build.hpp"

namespace kite::trust {
namespace {

// The format's limits.
constexpr std::size_t kMaxChanges = 4096;
constexpr std::size_t kMaxPathBytes = 1000;
constexpr std::size_t kMaxSummaryBytes = 1900;

json::Object change_json(const Change& change) {
  json::Object object;
  object.add("resource", change.resource)
      .add("path", clip(change.path, kMaxPathBytes))
      .add("field", kPowerNames.at(static_cast<std::size_t>(change.power)))
      .add("direction", kDirectionNames.at(static_cast<std::size_t>(change.direction)))
      .add("summary", clip(change.summary, kMaxSummaryBytes));
  if (change.base_hash) object.add("baseValueSha256", change.base_hash);
  if (change.candidate_hash) object.add("candidateValueSha256", change.candidate_hash);
  return object;
}

}  // namespace

std::size_t Report::count(Direction direction) const {
  return static_cast<std::size_t>(std::ranges::count(changes, direction, &Change::direction));
}

std::string Report::to_json() const {
  // Where not all fit, expansions come before the rest.
  std::size_t room_for_expansions = std::min(count(Direction::expansion), kMaxChanges);
  std::size_t room_for_others = kMaxChanges - room_for_expansions;
  json::Array all;
  std::array<json::Array, kDirectionNames.size()> by_direction;
  for (const Change& change : changes) {
    std::size_t& room =
        change.direction == Direction::expansion ? room_for_expansions : room_for_others;
    if (room == 0) continue;
    --room;
    const json::Object object = change_json(change);
    all.add(object);
    by_direction.at(static_cast<std::size_t>(change.direction)).add(object);
  }
  return json::Object()
      .add("schema", "kxm.permission-diff.v1")
      .add("baseRevision", base_revision)
      .add("candidateRevision", candidate_revision)
      .add("changes", all)
      .add("expansions", by_direction[0])
      .add("narrowings", by_direction[1])
      .add("neutralChanges", by_direction[2])
      .add("requiresReview", requires_review())
      .text();
}

}  // namespace kite::trust
