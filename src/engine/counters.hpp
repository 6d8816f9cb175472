#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace kite {

/// Totals since the start, by name.
class Counters {
 public:
  using Totals = std::map<std::string, std::uint64_t, std::less<>>;

  void add(std::string_view name, std::uint64_t amount = 1) {
    const auto found = totals_.find(name);
    (found != totals_.end() ? found->second : totals_[std::string(name)]) += amount;
  }

  std::uint64_t operator[](std::string_view name) const {
    const auto found = totals_.find(name);
    return found != totals_.end() ? found->second : 0;
  }

  const Totals& all() const { return totals_; }

 private:
  Totals totals_{{"received", 0},       {"delivered", 0},
                 {"filtered", 0},       {"failed", 0},
                 {"redelivered", 0},    {"unsubscribed", 0},
                 {"cursor_expired", 0}, {"dead_letters_removed", 0},
                 {"reconnects", 0},     {"webhooks_refused", 0},
                 {"reloads", 0},        {"reloads_refused", 0}};
};

}  // namespace kite
