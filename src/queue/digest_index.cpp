#include "queue/digest_index.hpp"

#include <algorithm>

#include <array>
#include "queue/bulk_insert.hpp"

namespace kite::queue {
namespace {

// These four are part of the format.
constexpr std::int64_t kBuckets = 512;
constexpr std::int64_t kChangesPerTurn = 512;
constexpr unsigned kBitsWithinBucket = 55;
constexpr std::size_t kChangeBytes = 32;

constexpr std::size_t kLookupsBeforeFilter = 32;
constexpr std::size_t kMinFilterCapacity = 512;
/// Doubling would leave a third of the buckets' memory unused.
constexpr std::size_t kBucketGrowth = 128;

/// Identities and dedup keys alternate, so that the merging is even with or without dedup.
std::size_t bucket_of(Digest digest) {
  const auto first_bits = static_cast<std::uint64_t>(digest.high) >> kBitsWithinBucket;
  return first_bits % (kBuckets / 2) * 2 + first_bits / (kBuckets / 2);
}

std::int64_t lowest_in(std::size_t bucket) {
  return static_cast<std::int64_t>((bucket / 2 + bucket % 2 * (kBuckets / 2)) << kBitsWithinBucket);
}

/// Turn `n` comes once `(n + 1) * kChangesPerTurn` changes are saved.
std::int64_t turns_after(std::int64_t changes) { return changes / kChangesPerTurn; }

void append_word(std::string& bytes, std::int64_t word) {
  std::array<char, 8> little_endian{};
  for (std::size_t at = 0; at < 8; ++at) little_endian[at] = static_cast<char>(word >> (8 * at));
  bytes.append(little_endian.data(), little_endian.size());
}

}  // namespace

DigestIndex::DigestIndex(Database& database) : database_(database), buckets_(kBuckets) {
  saved_ = database.integer("SELECT max(total) FROM digest_journal").value_or(0);
  for (Rows rows = database.query("SELECT total, changes FROM digest_journal ORDER BY total");
       rows.next();) {
    const std::string_view changes = rows.view(1);
    replay(rows.integer(0) - static_cast<std::int64_t>(changes.size() / kChangeBytes), changes);
  }
}

/// `first` is how many changes were saved before these.
void DigestIndex::replay(std::int64_t first, std::string_view changes) {
  const std::int64_t turns_since = turns_after(saved_) - turns_after(first);
  for (; changes.size() >= kChangeBytes; changes.remove_prefix(kChangeBytes)) {
    const Change change{{read_word(changes, 0), read_word(changes, 1)},
                        {read_word(changes, 2), Instant(Millis(read_word(changes, 3)))}};
    const std::size_t bucket = bucket_of(change.digest);
    const std::int64_t turns_to_wait =
        (static_cast<std::int64_t>(bucket) - turns_after(first)) & (kBuckets - 1);
    if (turns_to_wait >= turns_since) buckets_[bucket].add(change);
  }
}

void DigestIndex::Bucket::add(const Change& change) {
  if (unmerged.size() == unmerged.capacity()) {
    unmerged.reserve(unmerged.size() + std::max(kBucketGrowth, unmerged.size() / 8));
  }
  unmerged.push_back(change);
  if (!filter || change.value.seq == kErased) return;
  filter->add(change.digest.low);
  // A new one will be larger, or at least free of what has been erased.
  if (filter->is_full()) filter.reset();
}

std::optional<DigestIndex::Value> DigestIndex::find(Digest digest) {
  Bucket& bucket = buckets_[bucket_of(digest)];
  const std::size_t patience = bucket.is_crowded ? DigestFilter::kMaxDigests : kLookupsBeforeFilter;
  if (!bucket.filter && ++bucket.unfiltered_lookups >= patience) make_filter(bucket_of(digest));
  if (bucket.filter && !bucket.filter->may_hold(digest.low)) return std::nullopt;
  for (auto at = bucket.unmerged.rbegin(); at != bucket.unmerged.rend(); ++at) {
    if (at->digest != digest) continue;
    return at->value.seq == kErased ? std::nullopt : std::optional(at->value);
  }
  Rows rows = database_.query("SELECT seq, at FROM digests WHERE high = ? AND low = ?", digest.high,
                              digest.low);
  if (!rows.next()) return std::nullopt;
  return Value{rows.integer(0), rows.instant(1)};
}

void DigestIndex::make_filter(std::size_t bucket_number) {
  Bucket& bucket = buckets_[bucket_number];
  std::vector<std::int64_t> lows;
  const std::int64_t lowest = lowest_in(bucket_number);
  for (Rows rows = database_.query("SELECT low FROM digests WHERE high BETWEEN ? AND ? LIMIT ?",
                                   lowest, lowest | ((std::int64_t{1} << kBitsWithinBucket) - 1),
                                   DigestFilter::kMaxDigests);
       rows.next();) {
    lows.push_back(rows.integer(0));
  }
  bucket.unfiltered_lookups = 0;
  bucket.is_crowded = lows.size() == DigestFilter::kMaxDigests;
  if (bucket.is_crowded) return;
  for (const Change& change : bucket.unmerged) lows.push_back(change.digest.low);
  bucket.filter.emplace(std::max(2 * lows.size(), kMinFilterCapacity));
  for (const std::int64_t low : lows) bucket.filter->add(low);
}

void DigestIndex::put(Digest digest, Value value) {
  buckets_[bucket_of(digest)].add({digest, value});
  for (const std::int64_t word :
       {digest.high, digest.low, value.seq, value.at.time_since_epoch().count()}) {
    append_word(unsaved_, word);
  }
}

void DigestIndex::erase_dedup_keys_before(Instant cutoff) {
  database_.run("DELETE FROM digests WHERE high >= 0 AND at < ?", cutoff);
}

bool DigestIndex::drop_journal() {
  if (database_.run("DELETE FROM digest_journal WHERE length(changes) > 0") == 0) return false;
  for (Bucket& bucket : buckets_) merge(bucket);
  unsaved_.clear();
  database_.run("INSERT OR REPLACE INTO digest_journal VALUES(?, x'')", saved_);
  return true;
}

void DigestIndex::save() {
  if (unsaved_.empty()) return;
  const std::int64_t first_turn = turns_after(saved_);
  saved_ += static_cast<std::int64_t>(unsaved_.size() / kChangeBytes);
  database_.run("INSERT INTO digest_journal VALUES(?, ?)", saved_,
                Blob{std::exchange(unsaved_, {})});
  if (first_turn == turns_after(saved_)) return;
  for (std::int64_t turn = first_turn; turn < turns_after(saved_); ++turn) {
    merge(buckets_[static_cast<std::size_t>(turn % kBuckets)]);
  }
  // Every bucket has had a turn since these.
  database_.run("DELETE FROM digest_journal WHERE total <= ?",
                (turns_after(saved_) - kBuckets) * kChangesPerTurn);
}

void DigestIndex::merge(Bucket& bucket) {
  static const std::string kInsert = BulkInsert::sql_for("INSERT OR REPLACE INTO digests", 4);
  std::vector<Change> changes = std::exchange(bucket.unmerged, {});
  std::stable_sort(changes.begin(), changes.end(),
                   [](const Change& a, const Change& b) { return a.digest < b.digest; });
  BulkInsert insert(database_, kInsert);
  for (std::size_t at = 0; at < changes.size(); ++at) {
    const auto& [digest, value] = changes[at];
    if (at + 1 < changes.size() && changes[at + 1].digest == digest) continue;
    if (value.seq == kErased) {
      database_.run("DELETE FROM digests WHERE high = ? AND low = ?", digest.high, digest.low);
    } else {
      insert.add(digest.high, digest.low, value.seq, value.at);
    }
  }
  insert.flush();
}

}  // namespace kite::queue
