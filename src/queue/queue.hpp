#pragma once

#include <optional>
#include <string>

#include "queue/counts.hpp"
#include "queue/digest_index.hpp"
#include "queue/fresh_records.hpp"
#include "queue/lock.hpp"
#include "queue/sqlite.hpp"
#include "queue/timeline.hpp"
#include "queue/vetted_file.hpp"

namespace kite::queue {

/// An open queue file of the current format. The functions of this namespace work on one.
class Queue : VettedFile, public Database {
 public:
  /// For writing; sets up or migrates the file if need be. A newer, foreign or damaged file is
  /// refused with an Error and left untouched.
  Queue(const std::string& path, Lock lock);
  /// For reading, beside a running kite or without one. It leaves an older format as it is.
  explicit Queue(const std::string& path);

  /// Only for a queue that is open for writing.
  Lock& lock() { return lock_.value(); }

  /// It changes when another connection commits, which is how a reader follows the queue.
  std::int64_t commit_mark();

  /// The number of events, those that an `Appender` still holds included.
  std::int64_t size();
  void note_size_change(std::int64_t change);

  /// The highest seq that any event has ever had.
  Seq last_seq();
  Seq take_seq() { return *(last_seq_ = last_seq() + 1); }
  /// Call it before removing an event, so that its seq is not used again.
  void retire_seq(Seq seq);

  /// For a writer: the time by which waits and retention are measured.
  Instant steady_now() const { return timeline_->now(); }
  /// In place of the system's clocks, as a new run would take them up.
  void use_clocks(Timeline::Source source) {
    timeline_ = std::make_unique<Timeline>(*this, std::move(source));
  }

  /// Change it only inside a transaction.
  DigestIndex& digests();
  Counts& counts() { return counts_.value(); }
  FreshRecords& fresh() { return fresh_; }

  /// Small values that outlive a restart. `owner` keeps one component's keys from another's.
  std::optional<std::string> state(std::string_view owner, std::string_view key);
  void set_state(std::string_view owner, std::string_view key, std::string_view value);

  /// The file and its log.
  std::uint64_t bytes_on_disk() const;
  bool log_is_oversized() const;

  /// Writes what is kept in memory of the transaction.
  void before_commit() override;

 private:
  void after_rollback() override;

  std::string log_path_ = beside(path(), "-wal");
  std::optional<Lock> lock_;
  std::optional<std::int64_t> size_;
  std::optional<Seq> last_seq_;
  std::optional<DigestIndex> digests_;
  std::optional<Counts> counts_;
  std::unique_ptr<Timeline> timeline_;
  std::int64_t changes_at_last_commit_ = 0;
  FreshRecords fresh_;
};

inline std::string control_socket_path(const std::string& queue_path) {
  return beside(queue_path, ".sock");
}

}  // namespace kite::queue
