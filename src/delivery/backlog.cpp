#include "delivery/backlog.hpp"

#include "base/limits.hpp"

namespace kite {
namespace {

constexpr std::size_t kPageEvents = 1024;
constexpr std::size_t kPageBytes = 2 * kMiB;

}  // namespace

Backlog::Backlog(Ledger& ledger, Listener listener)
    : ledger_(ledger), listener_(std::move(listener)) {}

void Backlog::wake(Seq lowest) {
  more_ = true;
  if (lowest <= cursor_) {
    cursor_ = lowest - 1;
    rewound_ = loading_;
  }
}

bool Backlog::has_room() const { return ready_.size() < kPageEvents && bytes_ < kPageBytes; }

bool Backlog::is_as_full_as_it_gets() const { return reached_end_ || !has_room(); }

void Backlog::refill() {
  if (loading_ || !more_ || !has_room()) return;
  loading_ = true;
  ledger_.load({cursor_, kPageEvents, kPageBytes}, [this](Page page) { absorb(std::move(page)); });
}

void Backlog::absorb(Page page) {
  loading_ = false;
  // A page that was asked for before a rewind would jump over what the rewind was for.
  if (!std::exchange(rewound_, false)) {
    more_ = page.more;
    reached_end_ = !page.more;
    for (Waiting& item : page.items) {
      cursor_ = item.record.seq;
      if (!known_.insert(cursor_).second) continue;
      Delivery delivery{std::move(item.record), item.attempts + 1};
      if (delivery.event) {
        put_back(std::move(delivery));
      } else {
        listener_.on_settled(delivery, Status::failed, std::string(kDamagedReason));
      }
    }
  }
  listener_.on_change();
}

const Delivery* Backlog::peek() const { return ready_.empty() ? nullptr : &ready_.begin()->second; }

Delivery Backlog::take() {
  Delivery delivery = std::move(ready_.extract(ready_.begin()).mapped());
  bytes_ -= delivery.bytes();
  return delivery;
}

void Backlog::put_back(Delivery delivery) {
  bytes_ += delivery.bytes();
  const Seq seq = delivery.seq;
  ready_.emplace(seq, std::move(delivery));
}

}  // namespace kite
