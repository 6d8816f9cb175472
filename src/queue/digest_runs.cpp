#include "queue/digest_runs.hpp"

#include <algorithm>
#include <array>
#include <atomic>

#include "base/log.hpp"

namespace kite::queue {
namespace {

using Run = DigestRuns::Run;

/// Four such parts fill a page.
constexpr std::size_t kPartBytes = 63 * DigestEntry::kBytes;
/// Part of the format: a part's id is its run's number, and then the place of its last digest.
constexpr unsigned kPlaceBits = 24;
constexpr std::int64_t kLastPlace = (std::int64_t{1} << kPlaceBits) - 1;

std::int64_t place_of(Digest digest) {
  return digest.high >> (DigestRuns::kBitsWithinBucket - kPlaceBits) & kLastPlace;
}

std::int64_t part_id(const Run& run, std::int64_t place) {
  return run.number << kPlaceBits | place;
}

std::size_t entries_in(std::string_view part) { return part.size() / DigestEntry::kBytes; }

/// A run's parts in order, from an id on.
class Parts {
 public:
  Parts(Database& database, const Run& run, std::int64_t first_id)
      : database_(database),
        rows_(database.query(
            "SELECT id, checksum, entries FROM digest_parts WHERE id BETWEEN ? AND ?", first_id,
            part_id(run, kLastPlace))) {}

  bool next() { return rows_.next(); }
  std::int64_t id() const { return rows_.integer(0); }

  /// A damaged part counts as empty, since a merge would spread its disorder to the others.
  std::string_view entries() const { return sound_entries(database_, rows_); }

 private:
  const Database& database_;
  Rows rows_;
};

std::optional<DigestEntry> find_in(std::string_view part, Digest digest) {
  for (std::size_t low = 0, high = entries_in(part); low < high;) {
    const std::size_t middle = (low + high) / 2;
    const DigestEntry entry = DigestEntry::read(part, middle);
    if (entry.digest == digest) return entry;
    if (entry.digest < digest) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return std::nullopt;
}

/// Entries in order: those given, or a run's, a few parts at a time.
class Reader {
 public:
  explicit Reader(std::vector<DigestEntry> entries) : entries_(std::move(entries)) {}
  Reader(Database& database, const Run& run)
      : database_(&database), run_(run), next_id_(part_id(run, 0)) {
    refill();
  }

  const DigestEntry* front() const { return at_ < entries_.size() ? &entries_[at_] : nullptr; }

  void pop() {
    if (++at_ == entries_.size() && database_ != nullptr) refill();
  }

 private:
  static constexpr std::size_t kReadAheadEntries = 512;

  void refill() {
    entries_.clear();
    at_ = 0;
    for (Parts parts(*database_, run_, next_id_);
         entries_.size() < kReadAheadEntries && parts.next();) {
      const std::string_view part = parts.entries();
      for (std::size_t at = 0; at < entries_in(part); ++at) {
        entries_.push_back(DigestEntry::read(part, at));
      }
      next_id_ = parts.id() + 1;
    }
  }

  Database* database_ = nullptr;
  Run run_;
  std::int64_t next_id_ = 0;
  std::vector<DigestEntry> entries_;
  std::size_t at_ = 0;
};

/// Takes the lowest digest from all the readers that have it. The last of them has the last word.
std::optional<DigestEntry> take_lowest(std::vector<Reader>& readers) {
  std::optional<DigestEntry> lowest;
  for (const Reader& reader : readers) {
    const DigestEntry* front = reader.front();
    if (front != nullptr && (!lowest || front->digest <= lowest->digest)) lowest = *front;
  }
  if (!lowest) return std::nullopt;
  for (Reader& reader : readers) {
    if (reader.front() != nullptr && reader.front()->digest == lowest->digest) reader.pop();
  }
  return lowest;
}

class Writer {
 public:
  explicit Writer(Database& database)
      : database_(database),
        run_{database.integer("SELECT max(number) FROM digest_runs").value_or(0) + 1} {}

  void add(const DigestEntry& entry) {
    // Digests with one place stay in one part, so that a look-up reads no other.
    if (part_.size() >= kPartBytes && place_of(entry.digest) != last_place_) write_part();
    entry.append_to(part_);
    last_place_ = place_of(entry.digest);
    ++run_.entries;
    if (entry.is_erasure()) {
      ++run_.erasures;
    } else {
      run_.oldest = std::min(run_.oldest, entry.value.at);
    }
  }

  std::optional<Run> finish(std::size_t bucket) {
    if (run_.entries == 0) return std::nullopt;
    write_part();
    database_.run("INSERT INTO digest_runs VALUES(?, ?, ?, ?, ?)", run_.number, bucket,
                  run_.entries, run_.erasures, run_.oldest);
    return run_;
  }

 private:
  void write_part() {
    const std::int64_t id = part_id(run_, last_place_);
    database_.run("INSERT OR FAIL INTO digest_parts VALUES(?, ?, ?)", id, checksum_of(id, part_),
                  Blob{part_});
    part_.clear();
  }

  Database& database_;
  Run run_;
  std::string part_;
  std::int64_t last_place_ = 0;
};

}  // namespace

std::int64_t checksum_of(std::int64_t id, std::string_view entries) {
  constexpr std::uint64_t kOddMultiplier = 0x9E3779B97F4A7C15;
  auto sum = static_cast<std::uint64_t>(id) + entries.size();
  for (std::size_t word = 0; word < entries.size() / sizeof sum; ++word) {
    sum = std::rotl((sum ^ static_cast<std::uint64_t>(read_word(entries, word))) * kOddMultiplier,
                    32);
  }
  return static_cast<std::int64_t>(sum);
}

std::string_view sound_entries(const Database& database, const Rows& row) {
  const std::string_view entries = row.view(2);
  if (checksum_of(row.integer(0), entries) == row.integer(1)) return entries;
  static std::atomic_flag has_warned;
  if (!has_warned.test_and_set()) {
    log::warn("part of the index in {} is damaged, so some repeated events may be delivered again",
              database.path());
  }
  return {};
}

DigestEntry DigestEntry::read(std::string_view bytes, std::size_t index) {
  bytes.remove_prefix(index * kBytes);
  return {{read_word(bytes, 0), read_word(bytes, 1)},
          {read_word(bytes, 2), Instant(Millis(read_word(bytes, 3)))}};
}

void DigestEntry::append_to(std::string& bytes) const {
  const std::array<std::int64_t, 4> words{little_endian(digest.high), little_endian(digest.low),
                                          little_endian(value.seq),
                                          little_endian(value.at.time_since_epoch().count())};
  bytes.append(reinterpret_cast<const char*>(words.data()), kBytes);
}

std::vector<DigestRuns> DigestRuns::load(Database& database) {
  std::vector<DigestRuns> buckets;
  for (std::size_t bucket = 0; bucket < kBuckets; ++bucket) buckets.push_back({database, bucket});
  for (Rows rows = database.query(
           "SELECT bucket, number, entries, erasures, oldest FROM digest_runs ORDER BY number");
       rows.next();) {
    buckets[rows.as<std::size_t>(0) % kBuckets].runs_.push_back(
        {rows.integer(1), rows.integer(2), rows.integer(3), rows.instant(4)});
  }
  return buckets;
}

std::size_t DigestRuns::size() const {
  std::size_t size = 0;
  for (const Run& run : runs_) size += static_cast<std::size_t>(run.entries);
  return size;
}

std::optional<DigestEntry> DigestRuns::find(Digest digest) const {
  for (auto run = runs_.rbegin(); run != runs_.rend(); ++run) {
    Parts parts(*database_, *run, part_id(*run, place_of(digest)));
    if (!parts.next()) continue;
    if (const auto entry = find_in(parts.entries(), digest)) return entry;
  }
  return std::nullopt;
}

void DigestRuns::each_low(const std::function<void(std::int64_t)>& visit) const {
  for (const Run& run : runs_) {
    for (Parts parts(*database_, run, part_id(run, 0)); parts.next();) {
      const std::string_view part = parts.entries();
      for (std::size_t at = 0; at < entries_in(part); ++at) {
        const DigestEntry entry = DigestEntry::read(part, at);
        if (!entry.is_erasure()) visit(entry.digest.low);
      }
    }
  }
}

void DigestRuns::add(const std::vector<DigestEntry>& entries) {
  if (!entries.empty()) merge_from(first_to_merge(entries), entries, Instant::min());
}

bool DigestRuns::has_any_before(Instant cutoff) const {
  return std::ranges::any_of(runs_, [cutoff](const Run& run) { return run.oldest < cutoff; });
}

void DigestRuns::erase_before(Instant cutoff) { merge_from(0, {}, cutoff); }

std::size_t DigestRuns::first_to_merge(const std::vector<DigestEntry>& entries) const {
  // Between two and four, so that the buckets' large merges do not all come in one round.
  const double outweighing = 2 + static_cast<double>(bucket_ % 64) / 32;
  auto newer = static_cast<std::int64_t>(entries.size());
  std::int64_t erasures = std::ranges::count_if(entries, &DigestEntry::is_erasure);
  std::size_t first = runs_.size();
  for (std::size_t at = runs_.size(); at-- > 0;) {
    if (static_cast<double>(newer) >= outweighing * static_cast<double>(runs_[at].entries))
      first = at;
    newer += runs_[at].entries;
    erasures += runs_[at].erasures;
  }
  // An erasure and the entry that it overrules both go in a merge of all.
  const bool half_is_waste = 4 * erasures >= newer;
  return half_is_waste ? 0 : first;
}

void DigestRuns::merge_from(std::size_t first, const std::vector<DigestEntry>& newest,
                            Instant cutoff) {
  std::vector<Reader> readers;
  for (std::size_t at = first; at < runs_.size(); ++at) readers.emplace_back(*database_, runs_[at]);
  readers.emplace_back(newest);
  Writer writer(*database_);
  while (const auto entry = take_lowest(readers)) {
    if (entry->is_erasure() ? first > 0 : entry->value.at >= cutoff) writer.add(*entry);
  }
  const std::optional<Run> merged = writer.finish(bucket_);
  for (; runs_.size() > first; runs_.pop_back()) {
    const Run& run = runs_.back();
    database_->run("DELETE FROM digest_parts WHERE id BETWEEN ? AND ?", part_id(run, 0),
                   part_id(run, kLastPlace));
    database_->run("DELETE FROM digest_runs WHERE number = ?", run.number);
  }
  if (merged) runs_.push_back(*merged);
}

}  // namespace kite::queue
