#include "queue/digest_index.hpp"

#include <algorithm>

namespace kite::queue {
namespace {

constexpr std::int64_t kBuckets = DigestRuns::kBuckets;
/// Part of the format.
constexpr std::int64_t kChangesPerTurn = 2048;

/// Putting this many entries into a filter takes about as long as one look-up without it.
constexpr std::size_t kEntriesPerLookup = 1024;
constexpr std::size_t kMinLookupsBeforeFilter = 8;
constexpr std::size_t kMinFilterCapacity = 2048;
/// 1 MiB, so that a sweep neither holds up events nor needs much free disk for its log.
constexpr std::size_t kEntriesSweptPerCommit = 32'768;
/// Doubling would leave a third of the buckets' memory unused.
constexpr std::size_t kBucketGrowth = 256;

/// Dedup keys have the even buckets and identities the odd ones, so that the writing is steady with
/// or without dedup.
std::size_t bucket_of(Digest digest) {
  const auto first_bits = static_cast<std::uint64_t>(digest.high) >> DigestRuns::kBitsWithinBucket;
  return first_bits % (kBuckets / 2) * 2 + first_bits / (kBuckets / 2);
}

/// Turn `n` comes once `(n + 1) * kChangesPerTurn` changes are saved.
std::int64_t turns_after(std::int64_t changes) { return changes / kChangesPerTurn; }

std::int64_t changes_in(std::string_view bytes) {
  return static_cast<std::int64_t>(bytes.size() / DigestEntry::kBytes);
}

}  // namespace

DigestIndex::DigestIndex(Database& database) : database_(database) {
  for (DigestRuns& runs : DigestRuns::load(database)) buckets_.push_back({std::move(runs)});
  saved_ = database.integer("SELECT max(total) FROM digest_journal").value_or(0);
  for (Rows rows =
           database.query("SELECT total, checksum, changes FROM digest_journal ORDER BY total");
       rows.next();) {
    const std::string_view changes = sound_entries(database, rows);
    replay(rows.integer(0) - changes_in(changes), changes);
  }
}

/// `first` is how many changes were saved before these.
void DigestIndex::replay(std::int64_t first, std::string_view changes) {
  const std::int64_t turns_since = turns_after(saved_) - turns_after(first);
  for (; changes_in(changes) > 0; changes.remove_prefix(DigestEntry::kBytes)) {
    const DigestEntry change = DigestEntry::read(changes, 0);
    const std::size_t bucket = bucket_of(change.digest);
    const std::int64_t turns_to_wait =
        (static_cast<std::int64_t>(bucket) - turns_after(first)) & (kBuckets - 1);
    if (turns_to_wait >= turns_since) buckets_[bucket].add(change);
  }
}

void DigestIndex::Bucket::add(const DigestEntry& change) {
  if (unwritten.size() == unwritten.capacity()) {
    unwritten.reserve(unwritten.size() + std::max(kBucketGrowth, unwritten.size() / 8));
  }
  unwritten.push_back(change);
  if (!filter || change.is_erasure()) return;
  filter->add(change.digest.low);
  // A new one will be larger, or at least free of what has been merged away.
  if (filter->is_full()) filter.reset();
}

std::optional<DigestEntry> DigestIndex::Bucket::find(Digest digest) {
  if (!filter) consider_filter();
  if (filter && !filter->may_hold(digest.low)) return std::nullopt;
  for (auto at = unwritten.rbegin(); at != unwritten.rend(); ++at) {
    if (at->digest == digest) return *at;
  }
  return runs.find(digest);
}

void DigestIndex::Bucket::consider_filter() {
  const std::size_t size = runs.size() + unwritten.size();
  if (size > DigestFilter::kMaxDigests ||
      ++unfiltered_lookups < std::max(kMinLookupsBeforeFilter, size / kEntriesPerLookup)) {
    return;
  }
  unfiltered_lookups = 0;
  DigestFilter made(std::max(2 * size, kMinFilterCapacity));
  runs.each_low([&made](std::int64_t low) { made.add(low); });
  for (const DigestEntry& change : unwritten) {
    if (!change.is_erasure()) made.add(change.digest.low);
  }
  filter = std::move(made);
}

void DigestIndex::Bucket::write_out() {
  std::vector<DigestEntry> changes = std::exchange(unwritten, {});
  // The newest of each digest comes first, and stays.
  std::ranges::reverse(changes);
  std::ranges::stable_sort(changes, {}, &DigestEntry::digest);
  changes.erase(std::unique(changes.begin(), changes.end(),
                            [](const auto& a, const auto& b) { return a.digest == b.digest; }),
                changes.end());
  runs.add(changes);
}

std::optional<DigestIndex::Value> DigestIndex::find(Digest digest) {
  const auto entry = buckets_[bucket_of(digest)].find(digest);
  return entry && !entry->is_erasure() ? std::optional(entry->value) : std::nullopt;
}

void DigestIndex::put(Digest digest, Value value) {
  const DigestEntry change{digest, value};
  buckets_[bucket_of(digest)].add(change);
  change.append_to(unsaved_);
}

bool DigestIndex::erase_dedup_keys_before(Instant cutoff) {
  std::size_t rewritten = 0;
  for (std::size_t bucket = 0; bucket < kBuckets; bucket += 2) {
    DigestRuns& runs = buckets_[bucket].runs;
    if (!runs.has_any_before(cutoff)) continue;
    if (rewritten >= kEntriesSweptPerCommit) return false;
    rewritten += runs.size();
    runs.erase_before(cutoff);
  }
  return true;
}

bool DigestIndex::drop_journal() {
  if (database_.run("DELETE FROM digest_journal WHERE length(changes) > 0") == 0) return false;
  for (Bucket& bucket : buckets_) bucket.write_out();
  unsaved_.clear();
  database_.run("INSERT OR REPLACE INTO digest_journal VALUES(?, ?, x'')", saved_,
                checksum_of(saved_, {}));
  return true;
}

void DigestIndex::save() {
  if (unsaved_.empty()) return;
  const std::int64_t first_turn = turns_after(saved_);
  saved_ += changes_in(unsaved_);
  const std::string changes = std::exchange(unsaved_, {});
  database_.run("INSERT INTO digest_journal VALUES(?, ?, ?)", saved_, checksum_of(saved_, changes),
                Blob{changes});
  if (first_turn == turns_after(saved_)) return;
  for (std::int64_t turn = first_turn; turn < turns_after(saved_); ++turn) {
    buckets_[static_cast<std::size_t>(turn % kBuckets)].write_out();
  }
  // Every bucket has had a turn since these.
  database_.run("DELETE FROM digest_journal WHERE total <= ?",
                (turns_after(saved_) - kBuckets) * kChangesPerTurn);
}

}  // namespace kite::queue
