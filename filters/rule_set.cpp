#include "filters/rule_set.hpp"

#include <algorithm>

namespace kite {
namespace {

/// Fewer are tried faster than they are looked up.
constexpr std::size_t kMinIndexedRules = 8;

}  // namespace

RuleSet::RuleSet(const Setting& list, std::string_view key) {
  for (const Setting& item : list.items())
    rules_.emplace_back(key.empty() ? item : item[key], item);
  build_index();
}

void RuleSet::build_index() {
  std::vector<std::vector<Need>> needs(rules_.size());
  std::map<std::pair<std::string, std::string>, std::size_t> sharers;
  for (std::size_t place = 0; rules_.size() >= kMinIndexedRules && place < rules_.size(); ++place) {
    needs[place] = rules_[place].needs();
    for (const Need& need : needs[place]) {
      for (const std::string& literal : need.literals) ++sharers[{need.field, literal}];
      if (!need.pattern.empty()) ++sharers[{need.field, need.pattern}];
    }
  }
  const auto most_sharers = [&](const Need& need) {
    std::size_t most = need.pattern.empty() ? 0 : sharers[{need.field, need.pattern}];
    for (const std::string& literal : need.literals)
      most = std::max(most, sharers[{need.field, literal}]);
    return most;
  };
  for (std::size_t place = 0; place < rules_.size(); ++place) {
    // What a rule shares with the fewest others tells it apart best.
    const auto need = std::min_element(
        needs[place].begin(), needs[place].end(),
        [&](const Need& a, const Need& b) { return most_sharers(a) < most_sharers(b); });
    if (need == needs[place].end()) {
      always_tried_.push_back(place);
      continue;
    }
    Field& field = fields_[need->field];
    field.read = need->read;
    for (const std::string& literal : need->literals) {
      field.by_literal[literal].push_back(place);
      field.longest_literal = std::max(field.longest_literal, literal.size());
    }
    if (need->pattern.empty()) continue;
    field.patterns.push_back(need->pattern);
    field.by_pattern.push_back(place);
  }
  for (auto& [name, field] : fields_) {
    if (!field.patterns.empty()) field.matcher.emplace(std::exchange(field.patterns, {}));
  }
}

RuleSet::Places RuleSet::candidates(Facts& facts) const {
  Places places;
  for (const auto& entry : fields_) {
    entry.second.read(facts, [&field = entry.second, &places](std::string_view spelling) {
      const auto found = spelling.size() <= field.longest_literal
                             ? field.by_literal.find(std::string(spelling))
                             : field.by_literal.end();
      if (found != field.by_literal.end()) {
        places.insert(places.end(), found->second.begin(), found->second.end());
      }
      if (!field.matcher) return;
      for (const int pattern : field.matcher->may_be_found_in(spelling)) {
        places.push_back(field.by_pattern[static_cast<std::size_t>(pattern)]);
      }
    });
  }
  std::sort(places.begin(), places.end());
  places.erase(std::unique(places.begin(), places.end()), places.end());
  return places;
}

std::optional<std::size_t> RuleSet::first_match(
    Passage& passage, const std::function<bool(std::size_t)>& accepts) const {
  Facts& facts = passage.facts;
  const auto is_taken = [&](std::size_t place) {
    return rules_[place].matches(facts, passage.trace) && (!accepts || accepts(place));
  };
  if (passage.trace != nullptr) {
    for (std::size_t place = 0; place < rules_.size(); ++place) {
      if (is_taken(place)) return place;
    }
    return std::nullopt;
  }
  const Places found = candidates(facts);
  auto next_found = found.begin();
  auto next_other = always_tried_.begin();
  while (next_found != found.end() || next_other != always_tried_.end()) {
    const bool found_is_first = next_other == always_tried_.end() ||
                                (next_found != found.end() && *next_found < *next_other);
    const std::size_t place = found_is_first ? *next_found++ : *next_other++;
    if (is_taken(place)) return place;
  }
  return std::nullopt;
}

}  // namespace kite
