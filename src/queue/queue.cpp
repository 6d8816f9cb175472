#include "queue/queue.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <thread>

#include "base/files.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"

namespace kite::queue {
namespace {

/// "kite" in ASCII.
constexpr std::int64_t kApplicationId = 0x6B697465;
constexpr std::int64_t kFormatVersion = 1;
constexpr std::uint64_t kMaxRestingLogBytes = 12 * kMiB;

// Statuses and levels are the numbers of `Status` and `Importance`. Times are Unix milliseconds.
constexpr const char* kSchema = R"sql(
-- The log: an LZ4 frame of each event's bytes as they arrived.
CREATE TABLE payloads(seq INTEGER PRIMARY KEY, body BLOB NOT NULL);

CREATE TABLE events(
  seq INTEGER PRIMARY KEY,
  is_valid INTEGER NOT NULL,
  id TEXT NOT NULL,
  source TEXT NOT NULL,
  type TEXT NOT NULL,
  origin TEXT NOT NULL,         -- the name of the manifest's source that brought it
  received_at INTEGER NOT NULL,
  status INTEGER NOT NULL,
  settled_at INTEGER NOT NULL,  -- 0 before its hooks end; while it is ready, a time that only keeps the place
  reason TEXT,                  -- why it never reached a sink's lane
  importance INTEGER,           -- NULL until it is scored
  score_reason TEXT,
  replayed INTEGER NOT NULL);   -- it was routed afresh, so debounce lets it by
CREATE INDEX events_by_status ON events(status, settled_at);

-- The last events that had to give way early, so that a redelivery of one is still known as such.
CREATE TABLE evicted(ordinal INTEGER PRIMARY KEY, high INTEGER NOT NULL, low INTEGER NOT NULL);

CREATE TABLE enrichments(seq INTEGER PRIMARY KEY, object TEXT NOT NULL);

CREATE TABLE sinks(name TEXT PRIMARY KEY, type TEXT NOT NULL, trouble TEXT) WITHOUT ROWID;

CREATE TABLE deliveries(
  seq INTEGER NOT NULL,
  sink TEXT NOT NULL,
  status INTEGER NOT NULL,
  attempts INTEGER NOT NULL DEFAULT 0,
  replayed INTEGER NOT NULL DEFAULT 0,
  reason TEXT,                  -- the last answer, or why it was filtered
  updated_at INTEGER NOT NULL,
  burst_since INTEGER,          -- when the debounced burst began that this is the newest of
  progress TEXT,                -- the sink's own note of how far it has come
  parked INTEGER NOT NULL DEFAULT 0,  -- it is ready, but waits for a person
  PRIMARY KEY(seq, sink)) WITHOUT ROWID;
CREATE INDEX deliveries_waiting ON deliveries(sink, seq) WHERE status = 2;

CREATE TABLE rate_uses(sink TEXT NOT NULL, key BLOB NOT NULL, at INTEGER NOT NULL, expires_at INTEGER NOT NULL);
CREATE INDEX rate_uses_by_expiry ON rate_uses(sink, expires_at);

-- What a relay sink has published, and how far each of its clients has acknowledged.
CREATE TABLE feed(
  sink TEXT, position INTEGER, seq INTEGER NOT NULL, at INTEGER NOT NULL,
  PRIMARY KEY(sink, position)) WITHOUT ROWID;
CREATE INDEX feed_by_seq ON feed(seq);
CREATE TABLE cursors(
  sink TEXT NOT NULL, reader TEXT NOT NULL, position INTEGER NOT NULL, used_at INTEGER NOT NULL,
  UNIQUE(sink, reader));

CREATE TABLE history(seq INTEGER NOT NULL, at INTEGER NOT NULL, text TEXT NOT NULL);
CREATE INDEX history_by_seq ON history(seq);

-- Identities and dedup keys, as `DigestIndex` keeps them. The journal has the newer word.
CREATE TABLE digest_runs(
  number INTEGER PRIMARY KEY, bucket INTEGER NOT NULL, entries INTEGER NOT NULL,
  erasures INTEGER NOT NULL, oldest INTEGER NOT NULL);
CREATE TABLE digest_parts(id INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, entries BLOB NOT NULL);
CREATE TABLE digest_journal(total INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, changes BLOB NOT NULL);

CREATE TABLE pins(
  name TEXT PRIMARY KEY, seq INTEGER NOT NULL, type TEXT NOT NULL, origin TEXT NOT NULL,
  pinned_at INTEGER NOT NULL, result TEXT NOT NULL, event TEXT NOT NULL);

CREATE TABLE state(owner TEXT, key BLOB, value BLOB NOT NULL, PRIMARY KEY(owner, key)) WITHOUT ROWID;
)sql";

std::uint64_t size_of(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? static_cast<std::uint64_t>(status.st_size) : 0;
}

/// Looks at the header before SQLite does, because SQLite may write to a file in opening it.
const std::string& vetted(const std::string& path) {
  constexpr std::size_t kApplicationIdOffset = 68;
  const std::string header = read_some(open_for_reading(path).get(), 100, path);
  if (header.empty()) return path;
  // The power failed while the queue was made. SQLite undoes that by the journal.
  if (header.find_first_not_of('\0') == std::string::npos &&
      size_of(beside(path, "-journal")) > 0) {
    return path;
  }
  if (header.size() < 100 || !header.starts_with("SQLite format 3")) {
    throw Error("{} is damaged, or is not a kite queue. It has been left untouched", path);
  }
  if (header.substr(kApplicationIdOffset, 4) != "kite") {
    throw Error("{} is another program's database, not a kite queue. It has been left untouched",
                path);
  }
  return path;
}

const std::string& created(const std::string& path) {
  const Fd file(
      open(behind_links(path).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!file && errno != EEXIST) throw Error("cannot create the queue {}: {}", path, errno_text());
  return path;
}

}  // namespace

std::optional<Lock> Lock::try_take(const std::string& queue_path, Millis patience) {
  constexpr Millis kRetryInterval{10};
  make_folders(folder_of(queue_path));
  // A file of its own: closing any descriptor of the database would drop SQLite's locks on it.
  const std::string path = beside(queue_path, ".lock");
  Fd file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  for (; file; patience -= kRetryInterval) {
    if (flock(file.get(), LOCK_EX | LOCK_NB) == 0) return Lock(std::move(file));
    if (errno != EWOULDBLOCK) break;
    if (patience <= Millis(0)) return std::nullopt;
    std::this_thread::sleep_for(kRetryInterval);
  }
  throw Error("cannot lock {}: {}", path, errno_text());
}

std::string beside(const std::string& queue_path, std::string_view suffix) {
  return behind_links(queue_path) += suffix;
}

Queue::Queue(const std::string& path, Lock lock)
    : Database(vetted(created(path)), Access::write), lock_(std::move(lock)) {
  run_script("PRAGMA synchronous = FULL");
  if (integer("PRAGMA page_count") == 0) {
    // Before the log is turned on, so that the file's own header has the id.
    run_script(fmt::format(
        "PRAGMA page_size = 8192; BEGIN; PRAGMA application_id = {}; PRAGMA user_version = {}; {} "
        "COMMIT",
        kApplicationId, kFormatVersion, kSchema));
  }
  check_version();
  // Debian's SQLite zeroes deleted pages by default, which would write every event twice.
  run_script(fmt::format(
      "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 1024; PRAGMA journal_size_limit = "
      "{}; "
      "PRAGMA secure_delete = FAST; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -4096",
      kMaxRestingLogBytes));
  rewrite_log();
  allow_checkpoint_on_close();
}

Queue::Queue(const std::string& path) : Database(vetted(path), Access::read) { check_version(); }

void Queue::check_version() {
  const std::int64_t version = integer("PRAGMA user_version").value_or(0);
  if (version > kFormatVersion) {
    throw Error(
        "the queue {} has format version {}, from a newer kite; this one reads up to {}. It has "
        "been left untouched",
        path(), version, kFormatVersion);
  }
  if (version < 1) throw Error("{} is not a kite queue: it has no format version", path());
}

std::int64_t Queue::size() {
  if (!size_) size_ = integer("SELECT count(*) FROM events").value_or(0);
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
}

void Queue::after_rollback() {
  size_.reset();
  last_seq_.reset();
  digests_.reset();
  fresh_ = {};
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
