#pragma once

#include <optional>
#include <string>
#include <vector>

#include "event/record.hpp"
#include "queue/digest_filter.hpp"
#include "queue/sqlite.hpp"

namespace kite::queue {

/// Finds an event by its identity, and a sighting by its dedup key.
///
/// Digests are random, so in an ordinary index every event would rewrite a page of its own. Here a
/// commit appends its changes to a journal, and they wait in memory, in buckets by their first
/// bits. The buckets take turns to be merged into the table, where neighbours share their pages.
/// The count of changes alone decides whose turn it is, so the journal rebuilds all after a crash.
class DigestIndex : Pinned {
 public:
  struct Value {
    /// Not negative.
    Seq seq = 0;
    Instant at;
  };

  /// Reads the journal.
  explicit DigestIndex(Database& database);

  std::optional<Value> find(Digest digest);
  void put(Digest digest, Value value);
  void erase(Digest digest) { put(digest, {kErased}); }
  /// It may leave some for a later call.
  void erase_dedup_keys_before(Instant cutoff);

  /// For a full disk: merges everything, so that the journal can go. Returns false if it was empty.
  bool drop_journal();

  /// The last thing before a commit. After a rollback this object is wrong, and must be made anew.
  void save();

 private:
  static constexpr Seq kErased = -1;

  struct Change {
    Digest digest;
    Value value;
  };

  struct Bucket {
    /// Oldest first.
    std::vector<Change> unmerged;
    /// Of the table's part and `unmerged`. Only a bucket that is asked often gets one.
    std::optional<DigestFilter> filter;
    std::size_t unfiltered_lookups = 0;
    /// It was too large for a filter when last counted, so counting again is put off.
    bool is_crowded = false;

    void add(const Change& change);
  };

  void replay(std::int64_t first, std::string_view changes);
  void make_filter(std::size_t bucket_number);
  void merge(Bucket& bucket);

  Database& database_;
  std::vector<Bucket> buckets_;
  /// How many changes were ever saved.
  std::int64_t saved_ = 0;
  std::string unsaved_;
};

}  // namespace kite::queue
