#include "delivery/rate_limiter.hpp"

#include <algorithm>

namespace kite {

void RateLimiter::expire(Instant now) {
  for (; !uses_.empty() && (uses_.front().expires_at <= now || uses_.size() > kMaxRateUses);
       uses_.pop_front()) {
    const auto budget = budgets_.find(uses_.front().key);
    budget->second.expiries.pop_front();
    if (budget->second.expiries.empty() && budget->second.parked.empty()) budgets_.erase(budget);
  }
}

bool RateLimiter::ask(const std::string& key, Seq seq, Instant now) {
  expire(now);
  const auto found = budgets_.find(key);
  if (found == budgets_.end()) return true;
  Budget& budget = found->second;
  const bool is_first = budget.parked.empty();
  if (budget.expiries.size() < max_ && (is_first || seq < *budget.parked.begin())) return true;
  budget.parked.insert(seq);
  schedule(key);
  return false;
}

RateUse RateLimiter::charge(const std::string& key, Instant at) {
  uses_.push_back({key, at, at + per_});
  budgets_[key].expiries.push_back(at + per_);
  schedule(key);
  return uses_.back();
}

void RateLimiter::refund(const RateUse& use) {
  const auto found = std::find_if(uses_.rbegin(), uses_.rend(), [&](const RateUse& one) {
    return one.key == use.key && one.at == use.at;
  });
  if (found == uses_.rend()) return;
  uses_.erase(std::next(found).base());
  Budget& budget = budgets_[use.key];
  budget.expiries.erase(std::find(budget.expiries.begin(), budget.expiries.end(), use.expires_at));
  if (budget.expiries.empty() && budget.parked.empty()) budgets_.erase(use.key);
}

void RateLimiter::schedule(const std::string& key) {
  const auto found = budgets_.find(key);
  if (found == budgets_.end() || found->second.parked.empty()) return;
  Budget& budget = found->second;
  if (budget.due) by_due_.erase({*budget.due, key});
  budget.due = budget.expiries.size() < max_ ? Instant() : budget.expiries.front();
  by_due_.emplace(*budget.due, key);
}

std::vector<Seq> RateLimiter::release_due(Instant now) {
  std::vector<Seq> released;
  for (; !by_due_.empty() && by_due_.begin()->first <= now; by_due_.erase(by_due_.begin())) {
    const auto found = budgets_.find(by_due_.begin()->second);
    Budget& budget = found->second;
    budget.due.reset();
    released.push_back(budget.parked.extract(budget.parked.begin()).value());
    if (budget.expiries.empty() && budget.parked.empty()) budgets_.erase(found);
  }
  return released;
}

std::optional<Instant> RateLimiter::next_due() const {
  if (by_due_.empty()) return std::nullopt;
  return by_due_.begin()->first;
}

}  // namespace kite
