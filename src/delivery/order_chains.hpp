#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "event/record.hpp"

namespace kite {

/// Lets one event of each key out at a time.
class OrderChains {
 public:
  /// Returns whether it may go now. If not, a later `leave` returns it.
  bool join(const std::string& key, Seq seq) {
    const auto [chain, is_first] = followers_.try_emplace(key);
    if (!is_first) chain->second.insert(seq);
    return is_first;
  }

  /// The event that was out is settled. Returns the next.
  std::optional<Seq> leave(const std::string& key) {
    std::set<Seq>& followers = followers_[key];
    if (!followers.empty()) return followers.extract(followers.begin()).value();
    followers_.erase(key);
    return std::nullopt;
  }

 private:
  std::map<std::string, std::set<Seq>> followers_;
};

}  // namespace kite
