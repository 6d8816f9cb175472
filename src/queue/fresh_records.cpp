#include "queue/fresh_records.hpp"

namespace kite::queue {

void FreshRecords::add(const Record& record) {
  // A lane that keeps up is at most two of intake's batches behind.
  constexpr std::size_t kMaxRecords = 1536;
  constexpr std::size_t kMaxBytes = 3 * kMiB;
  records_.push_back(record);
  bytes_ += record.bytes();
  while (records_.size() > kMaxRecords || bytes_ > kMaxBytes) drop_first();
}

}  // namespace kite::queue
