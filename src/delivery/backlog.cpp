#include "delivery/backlog.hpp"

#include "base/limits.hpp"

namespace kite {
namespace {

constexpr std::size_t kPageGrowth = 8;
/// About what an event costs in memory beside its bytes.
constexpr std::size_t kEventOverheadBytes = 512;
/// Attempts under way may hold this much even when other lanes have used up the budget.
constexpr std::size_t kSureBytesUnderWay = 1 * kMiB;
/// Past this many, an outage is no longer put down to single events, and they are tried in turn.
constexpr std::size_t kMaxSetAside = 256;

std::size_t cost_of(const Delivery& delivery) {
  return delivery.event ? delivery.bytes() + kEventOverheadBytes : 0;
}

}  // namespace

Backlog::Backlog(const Policy& policy, LaneMemory& memory, Clock& clock, Ledger& ledger,
                 Listener listener)
    : policy_(policy),
      limits_(memory),
      share_(memory),
      clock_(clock),
      ledger_(ledger),
      listener_(std::move(listener)) {}

void Backlog::wake(Seq lowest) {
  more_ = true;
  if (lowest <= cursor_) {
    cursor_ = lowest - 1;
    rewound_ = loading_;
  }
}

bool Backlog::has_room() const {
  return ready_.size() + followers_ < limits_.page_events && held_bytes_ < limits_.page_bytes;
}

bool Backlog::is_head_shed() const { return !ready_.empty() && peek() == nullptr; }

bool Backlog::is_as_full_as_it_gets() const {
  return reached_end_ || !has_room() || (!loading_ && share_.allowance() == 0);
}

void Backlog::refill(Appetite appetite) {
  if (loading_) return;
  const bool is_starved = appetite != Appetite::ahead && peek() == nullptr;
  if (appetite == Appetite::probing && !is_starved) return;
  if (is_starved && ready_.empty() && !aside_.empty() &&
      (!more_ || aside_.size() >= kMaxSetAside)) {
    ready_.insert(aside_.front());
    aside_.pop_front();
  }
  if (!more_ && !is_head_shed()) return;

  if (is_starved && share_.allowance() == 0) shed();
  const std::size_t bytes = std::min(limits_.page_bytes, share_.allowance());
  const bool may_read =
      is_starved ? bytes > 0 || taken_bytes_ < kSureBytesUnderWay : bytes > 0 && has_room();
  // One that only takes an event at a time need not hold two pages.
  const bool has_plenty =
      !is_starved && !policy_.batch_window && held_bytes_ > limits_.page_bytes / 4;
  if (!may_read || has_plenty) return;

  if (appetite == Appetite::probing) page_events_ = 1;
  const std::size_t count = policy_.batch_window ? limits_.page_events : page_events_;
  page_events_ = std::min(page_events_ * kPageGrowth, limits_.page_events);
  PageRequest page{cursor_, count, std::max<std::size_t>(bytes, 1), {}, policy_.gates->any()};
  for (auto at = ready_.begin(); is_head_shed() && at != ready_.end() && page.only.size() < count;
       ++at) {
    if (!entries_.at(*at).delivery.event) page.only.push_back(*at);
  }
  request(std::move(page));
}

void Backlog::request(PageRequest page) {
  loading_ = true;
  requested_bytes_ = page.max_bytes;
  account();
  const std::vector<Seq> wanted = page.only;
  ledger_.load(std::move(page), [this, wanted](Page read) {
    loading_ = false;
    requested_bytes_ = 0;
    wanted.empty() ? absorb(std::move(read)) : restore(wanted, std::move(read));
    account();
    listener_.on_change();
  });
}

void Backlog::absorb(Page page) {
  // A page that was asked for before a rewind would jump over what the rewind was for.
  if (std::exchange(rewound_, false)) return;
  more_ = page.more;
  reached_end_ = !page.more;
  for (Waiting& item : page.items) {
    const Seq seq = cursor_ = item.record.seq;
    const auto [entry, is_new] = entries_.try_emplace(seq);
    if (!is_new) continue;
    fill(entry->second, std::move(item));
    const EventPtr& event = entry->second.delivery.event;
    if (!event) {
      make_dead_letter(seq);
      continue;
    }
    Facts facts(*event);
    auto& key = entry->second.order_key;
    if (policy_.order_by) key = policy_.order_by->of(facts);
    if (!key || chains_.join(*key, seq)) {
      ready_.insert(seq);
    } else {
      ++followers_;
    }
  }
}

void Backlog::restore(const std::vector<Seq>& wanted, Page page) {
  rewound_ = false;
  auto item = page.items.begin();
  for (const Seq seq : wanted) {
    if (item == page.items.end() && page.more) break;
    if (item != page.items.end() && item->record.seq == seq) {
      Entry& entry = entries_.at(seq);
      fill(entry, std::move(*item++));
      if (entry.delivery.event) continue;
      ready_.erase(seq);
      make_dead_letter(seq);
    } else {
      // It was flushed, or a gate holds it again.
      ready_.erase(seq);
      finish(seq);
      forget(seq);
    }
  }
}

void Backlog::fill(Entry& entry, Waiting item) {
  // The ledger may not have the latest failure yet, but only it knows of a replay.
  const unsigned attempt =
      std::max(item.attempts + 1, entry.is_discarded ? 0 : entry.delivery.attempt);
  entry.delivery = {std::move(item.record), attempt, policy_.envelope, item.replayed,
                    clock_.uptime() - item.age};
  entry.uncounted_key = attempt == 1 ? std::move(item.uncounted_key) : std::nullopt;
  entry.is_discarded = false;
  held_bytes_ += cost_of(entry.delivery);
}

void Backlog::make_dead_letter(Seq seq) {
  listener_.on_update(
      {seq, Status::failed, entries_.at(seq).delivery.attempt - 1, Cause::damaged, clock_.now()});
}

const Delivery* Backlog::peek() const {
  const Delivery* first = ready_.empty() ? nullptr : &entries_.at(*ready_.begin()).delivery;
  return first != nullptr && first->event ? first : nullptr;
}

Delivery Backlog::take() {
  Entry& entry = entries_.at(ready_.extract(ready_.begin()).value());
  Delivery taken = entry.delivery;
  entry.taken_bytes = cost_of(taken);
  taken_bytes_ += entry.taken_bytes;
  shed(entry);
  return taken;
}

void Backlog::put_back(Delivery delivery) {
  ready_.insert(delivery.seq);
  Entry& entry = entries_.at(delivery.seq);
  held_bytes_ += cost_of(delivery);
  entry.delivery = std::move(delivery);
  if (entry.is_discarded) shed(entry);
  give_back(entry);
}

void Backlog::set_aside(Delivery delivery) {
  const Seq seq = delivery.seq;
  put_back(std::move(delivery));
  ready_.erase(seq);
  aside_.push_back(seq);
}

void Backlog::recall() {
  ready_.insert(aside_.begin(), aside_.end());
  aside_.clear();
}

void Backlog::finish(Seq seq) {
  Entry& entry = entries_.at(seq);
  give_back(entry);
  if (const auto next = entry.order_key ? chains_.leave(*entry.order_key) : std::nullopt) {
    --followers_;
    ready_.insert(*next);
  }
}

void Backlog::discard(Seq seq) {
  const auto found = entries_.find(seq);
  if (found == entries_.end()) return;
  found->second.is_discarded = true;
  shed(found->second);
  account();
}

void Backlog::shed() {
  for (auto at = entries_.begin(); at != entries_.end() && held_bytes_ > 0; ++at) shed(at->second);
  account();
}

void Backlog::shed(Entry& entry) {
  held_bytes_ -= cost_of(entry.delivery);
  entry.delivery.event.reset();
  std::string().swap(entry.delivery.enrichment);
}

void Backlog::give_back(Entry& entry) {
  taken_bytes_ -= std::exchange(entry.taken_bytes, 0);
  account();
}

void Backlog::account() { share_.set(held_bytes_ + taken_bytes_ + requested_bytes_); }

}  // namespace kite
