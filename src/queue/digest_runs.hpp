#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "event/record.hpp"
#include "queue/digest.hpp"
#include "queue/sqlite.hpp"

namespace kite::queue {

/// What the index holds for a digest, or a note that it holds nothing any more.
struct DigestEntry {
  struct Value {
    /// Not negative.
    Seq seq = 0;
    Instant at;
  };

  static constexpr Seq kErased = -1;
  static constexpr std::size_t kBytes = 32;

  /// The one at `index` of those that `append_to` has written.
  static DigestEntry read(std::string_view bytes, std::size_t index);
  void append_to(std::string& bytes) const;

  bool is_erasure() const { return value.seq == kErased; }

  Digest digest;
  Value value;
};

/// Part of the format. Any change within one word changes it.
std::int64_t checksum_of(std::int64_t id, std::string_view entries);
/// Of a row with an id, a checksum and entries. Empty, with one warning, if they are damaged.
std::string_view sound_entries(const Database& database, const Rows& row);

/// One bucket of the digest index, on disk: a few sorted runs, of which the newest has the last
/// word. A run is written once, at the end of its table, so adding one rewrites hardly any page.
class DigestRuns {
 public:
  /// Part of the format: the bits of `Digest::high` that differ within a bucket.
  static constexpr unsigned kBitsWithinBucket = 57;
  static constexpr std::size_t kBuckets = std::size_t{1} << (64 - kBitsWithinBucket);

  struct Run {
    std::int64_t number = 0;
    std::int64_t entries = 0;
    std::int64_t erasures = 0;
    /// Of the entries that are not erasures.
    Instant oldest = Instant::max();
  };

  /// Those of each bucket.
  static std::vector<DigestRuns> load(Database& database);

  /// Counting erasures, and what newer entries overrule.
  std::size_t size() const;
  std::optional<DigestEntry> find(Digest digest) const;
  /// Calls with the `low` of each digest that some run has a value for.
  void each_low(const std::function<void(std::int64_t)>& visit) const;

  /// `entries` are sorted, with no digest twice. It merges them with runs that they outweigh.
  void add(const std::vector<DigestEntry>& entries);
  bool has_any_before(Instant cutoff) const;
  /// It writes the whole bucket anew.
  void erase_before(Instant cutoff);

 private:
  DigestRuns(Database& database, std::size_t bucket) : database_(&database), bucket_(bucket) {}

  std::size_t first_to_merge(const std::vector<DigestEntry>& entries) const;
  void merge_from(std::size_t first, const std::vector<DigestEntry>& newest, Instant cutoff);

  Database* database_;
  std::size_t bucket_;
  /// Oldest first.
  std::vector<Run> runs_;
};

}  // namespace kite::queue
