#pragma once

#include <algorithm>
#include <deque>
#include <map>

#include "base/limits.hpp"
#include "event/record.hpp"

namespace kite::queue {

/// Caches new events, so a lane that is up to date does not decompress them again.
class FreshRecords {
 public:
  /// In the order of their seqs.
  void add(const Record& record);

  const Record* find(Seq seq) const {
    const auto found = std::ranges::lower_bound(records_, seq, {}, &Record::seq);
    return found != records_.end() && found->seq == seq ? &*found : nullptr;
  }

  /// For an event that is settled or is about to change. Older ones go with it.
  void drop_through(Seq seq) {
    while (!records_.empty() && records_.front().seq <= seq) drop_first();
  }

  /// A large event is also found for as long as any lane holds it, so that many lanes share one
  /// copy.
  void share(const Record& record) {
    if (record.bytes() < kMinSharedBytes) return;
    std::erase_if(shared_, [](const auto& entry) { return entry.second.expired(); });
    shared_[record.seq] = record.event;
  }

  EventPtr find_shared(Seq seq) const {
    const auto found = shared_.find(seq);
    return found != shared_.end() ? found->second.lock() : nullptr;
  }

 private:
  static constexpr std::size_t kMinSharedBytes = 64 * kKiB;

  void drop_first() {
    bytes_ -= records_.front().bytes();
    records_.pop_front();
  }

  std::deque<Record> records_;
  std::map<Seq, std::weak_ptr<const Event>> shared_;
  std::size_t bytes_ = 0;
};

}  // namespace kite::queue
