#include "trust/pairing.hpp"

#include <map>
#include <set>

#include "trust/meaning.hpp"

namespace kite::trust {
namespace {

std::vector<std::string> meanings_of(const Type& list, const Setting& setting) {
  std::vector<std::string> meanings;
  for (const Setting& item : setting.items())
    meanings.push_back(meaning_of(list.element.front(), item));
  return meanings;
}

std::vector<Pair> pair_as_sets(const Type& list, const Setting& base, const Setting& candidate) {
  std::map<std::string, Pair> pairs;
  for (const Setting& item : base.items())
    pairs[meaning_of(list.element.front(), item)].base = &item;
  for (const Setting& item : candidate.items())
    pairs[meaning_of(list.element.front(), item)].candidate = &item;
  std::vector<Pair> all;
  all.reserve(pairs.size());
  for (const auto& entry : pairs) all.push_back(entry.second);
  return all;
}

/// Each candidate takes the next equal item of the base. That finds any plain removal or addition;
/// a move may be reported as more than it is.
std::vector<Pair> pair_in_order(const Type& list, const Setting& base, const Setting& candidate) {
  const std::vector<std::string> before = meanings_of(list, base);
  const std::vector<std::string> after = meanings_of(list, candidate);
  std::set<std::pair<std::string_view, std::size_t>> places;
  for (std::size_t at = 0; at < before.size(); ++at) places.emplace(before[at], at);

  std::vector<Pair> pairs;
  std::size_t next_base = 0;
  std::size_t next_candidate = 0;
  const auto take_gap = [&](std::size_t base_end, std::size_t candidate_end) {
    const bool were_edited = base_end - next_base == candidate_end - next_candidate;
    while (next_base < base_end) {
      pairs.push_back({&base.items()[next_base++],
                       were_edited ? &candidate.items()[next_candidate++] : nullptr});
    }
    while (next_candidate < candidate_end)
      pairs.push_back({nullptr, &candidate.items()[next_candidate++]});
  };
  for (std::size_t at = 0; at < after.size(); ++at) {
    const auto same = places.lower_bound({after[at], next_base});
    if (same == places.end() || same->first != after[at]) continue;
    take_gap(same->second, at);
    pairs.push_back({&base.items()[next_base++], &candidate.items()[next_candidate++]});
  }
  take_gap(before.size(), after.size());
  return pairs;
}

}  // namespace

std::vector<Pair> pair_items(const Type& list, const Setting& base, const Setting& candidate) {
  return (list.authority.items == Authority::Items::set ? pair_as_sets : pair_in_order)(list, base,
                                                                                        candidate);
}

}  // namespace kite::trust
