#pragma once

#include <optional>
#include <string>
#include <vector>

#include "queue/digest_filter.hpp"
#include "queue/digest_runs.hpp"

namespace kite::queue {

/// Finds an event by its identity, and a sighting by its dedup key.
///
/// Digests are random, so in an ordinary index every event would rewrite a page of its own. Here a
/// commit appends its changes to a journal, and they wait in memory, in buckets by their first
/// bits. The buckets take turns to write theirs out as a sorted run. The count of changes alone
/// decides whose turn it is, so the journal rebuilds all after a crash.
class DigestIndex : Pinned {
 public:
  using Value = DigestEntry::Value;

  /// Reads the journal.
  explicit DigestIndex(Database& database);

  std::optional<Value> find(Digest digest);
  void put(Digest digest, Value value);
  void erase(Digest digest) { put(digest, {DigestEntry::kErased}); }
  /// Does a share that suits one commit, and returns false while more is left. Keys that are only
  /// in the journal stay.
  bool erase_dedup_keys_before(Instant cutoff);

  /// For a full disk: writes out everything, so that the journal can go. False if it was empty.
  bool drop_journal();

  /// The last thing before a commit. After a rollback this object is wrong, and must be made anew.
  void save();

 private:
  struct Bucket {
    DigestRuns runs;
    /// Oldest first.
    std::vector<DigestEntry> unwritten;
    /// Of `runs` and `unwritten`. Only a bucket that is asked often gets one.
    std::optional<DigestFilter> filter;
    std::size_t unfiltered_lookups = 0;

    void add(const DigestEntry& change);
    std::optional<DigestEntry> find(Digest digest);
    void consider_filter();
    void write_out();
  };

  void replay(std::int64_t first, std::string_view changes);

  Database& database_;
  std::vector<Bucket> buckets_;
  /// How many changes were ever saved.
  std::int64_t saved_ = 0;
  std::string unsaved_;
};

}  // namespace kite::queue
