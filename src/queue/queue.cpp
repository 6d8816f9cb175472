#include "queue/queue.hpp"

#include "base/limits.hpp"
#include "base/text.hpp"
#include "queue/format.hpp"
#include "queue/lines.hpp"

namespace kite::queue {
namespace {

constexpr std::uint64_t kMaxRestingLogBytes = 12 * kMiB;

}  // namespace

Queue::Queue(const std::string& path, Lock lock)
    : VettedFile(path), Database(path, Access::write), lock_(std::move(lock)) {
  run_script("PRAGMA synchronous = FULL");

  // Before the log is turned on, so that the file's own header has the id.
  if (integer("PRAGMA page_count") == 0) create_format(*this);
  check_format(*this);
  // Debian's SQLite zeroes deleted pages by default, which would write every event twice.
  run_script(fmt::format(
      "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 1024; PRAGMA journal_size_limit = "
      "{}; "
      "PRAGMA secure_delete = FAST; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -2048",
      kMaxRestingLogBytes));

  rewrite_log();
  migrate(*this);
  counts_.emplace(*this);
  keep_lines_tidy(*this);
  use_clocks(Timeline::read_system_clocks);
  allow_checkpoint_on_close();
}

Queue::Queue(const std::string& path) : VettedFile(path), Database(path, Access::read) {
  check_format(*this);
  run_script("PRAGMA temp_store = MEMORY; PRAGMA cache_size = -512");
  view_as_current(*this);
}

std::int64_t Queue::commit_mark() { return integer("PRAGMA data_version").value_or(0); }

std::int64_t Queue::size() {
  if (!size_) {
    if (counts_) counts_->save();
    size_ = integer("SELECT sum(count) FROM counts WHERE sink = ''").value_or(0);
  }
  return *size_;
}

void Queue::note_size_change(std::int64_t change) {
  if (size_) *size_ += change;
}

Seq Queue::last_seq() {
  if (!last_seq_) {
    const auto retired = parse_unsigned(state("queue", "retired_seq").value_or("")).value_or(0);
    last_seq_ =
        std::max(static_cast<Seq>(retired), integer("SELECT max(seq) FROM events").value_or(0));
  }
  return *last_seq_;
}

void Queue::retire_seq(Seq seq) {
  if (seq == last_seq()) set_state("queue", "retired_seq", std::to_string(seq));
}

DigestIndex& Queue::digests() { return digests_ ? *digests_ : digests_.emplace(*this); }

void Queue::before_commit() {
  if (digests_) digests_->save();
  if (counts_) counts_->save();
  if (timeline_) timeline_->save(*this, total_changes() != changes_at_last_commit_);
  changes_at_last_commit_ = total_changes();
}

void Queue::after_rollback() {
  size_.reset();
  last_seq_.reset();
  digests_.reset();
  fresh_ = {};
  if (counts_) counts_->discard();
}

std::optional<std::string> Queue::state(std::string_view owner, std::string_view key) {
  Rows rows = query("SELECT value FROM state WHERE owner = ? AND key = ?", owner, Blob{key});
  if (!rows.next()) return std::nullopt;
  return rows.text(0);
}

void Queue::set_state(std::string_view owner, std::string_view key, std::string_view value) {
  run("INSERT OR REPLACE INTO state VALUES(?, ?, ?)", owner, Blob{key}, Blob{value});
}

std::uint64_t Queue::bytes_on_disk() const { return size_of(path()) + size_of(log_path_); }

bool Queue::log_is_oversized() const { return size_of(log_path_) > kMaxRestingLogBytes; }

}  // namespace kite::queue
