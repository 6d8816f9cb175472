#include "queue/backup.hpp"

#include <fcntl.h>
#include <sqlite3.h>

#include <cstdio>
#include <filesystem>

#include "base/files.hpp"

namespace kite::queue {
namespace {

namespace fs = std::filesystem;

/// By name too, because a queue's side files come and go.
bool is_same_file(const std::string& first, const std::string& second) {
  std::error_code failure;
  if (fs::equivalent(first, second, failure)) return true;
  return fs::path(first).filename() == fs::path(second).filename() &&
         fs::equivalent(folder_of(first), folder_of(second), failure);
}

void check_destination(const std::string& queue_path, const std::string& path, Existing existing) {
  for (const char* suffix : {"", "-wal", "-shm", "-journal", ".lock", ".sock"}) {
    if (is_same_file(path, beside(queue_path, suffix)))
      throw Error("{} is the queue itself, or one of its files; name another file", path);
  }
  // SQLite would apply that log to the copy. A running kite always has one.
  for (const char* suffix : {"-wal", "-journal"}) {
    if (file_exists(path + suffix))
      throw Error("{0} is or was in use as a database, since {0}{1} exists; name another file",
                  path, suffix);
  }
  if (!file_exists(path)) return;
  if (std::error_code failure; !fs::is_regular_file(path, failure))
    throw Error("{} is not a regular file; name the file to write", path);
  if (existing == Existing::keep) throw Error("{} exists; --force replaces it", path);
}

/// The backup under a temporary name, which is removed unless it is published.
class Draft : Pinned {
 public:
  explicit Draft(const std::string& destination)
      : destination_(destination),
        path_(destination + ".partial-XXXXXX"),
        file_(mkostemp(path_.data(), O_CLOEXEC)) {
    if (!file_) fail(errno_text());
  }
  ~Draft() {
    if (!is_published_) unlink(path_.c_str());
  }

  /// Page for page, so every rowid stays what it is.
  void copy_from(const Database& source) {
    Database copy(path_, Database::Access::write);
    // A draft that fails is thrown away, so it needs no journal.
    copy.run_script("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
    sqlite3_backup* backup = sqlite3_backup_init(copy.native(), "main", source.native(), "main");
    if (backup == nullptr) fail(sqlite3_errmsg(copy.native()));
    // One large sync at the end would hold up those of a running kite on the same disk.
    constexpr int kPagesPerSync = 2048;
    int code = SQLITE_OK;
    int sync_error = 0;
    while (code == SQLITE_OK && sync_error == 0) {
      code = sqlite3_backup_step(backup, kPagesPerSync);
      if (fdatasync(file_.get()) != 0) sync_error = errno;
    }
    sqlite3_backup_finish(backup);
    if (sync_error != 0) fail(errno_text(sync_error));
    if (code != SQLITE_DONE) fail(sqlite3_errstr(code));
  }

  /// Out of WAL mode it can be read without side files, even on a read-only disk. SQLite's file
  /// format keeps the mode in these two bytes, and the first kite to run on it turns it on again.
  void leave_wal_mode() {
    constexpr off_t kModeOffset = 18;
    if (pwrite(file_.get(), "\1\1", 2, kModeOffset) != 2) fail(errno_text());
  }

  void publish(Existing existing) {
    if (fsync(file_.get()) != 0 || !take_name(existing)) fail(errno_text());
    is_published_ = true;
    // Not every file system can sync a folder, and the file is in place either way.
    if (const Fd folder(open(folder_of(path_).c_str(), O_RDONLY | O_CLOEXEC)); folder)
      fsync(folder.get());
  }

 private:
  bool take_name(Existing existing) const {
    if (existing == Existing::keep) {
      if (renameat2(AT_FDCWD, path_.c_str(), AT_FDCWD, destination_.c_str(), RENAME_NOREPLACE) == 0)
        return true;
      // NFS and some others lack the flag.
      if (errno != EINVAL || file_exists(destination_)) return false;
    }
    return std::rename(path_.c_str(), destination_.c_str()) == 0;
  }

  [[noreturn]] void fail(std::string_view why) const {
    throw Error("cannot write the backup {}: {}", destination_, why);
  }

  std::string destination_;
  std::string path_;
  Fd file_;
  bool is_published_ = false;
};

}  // namespace

std::uint64_t back_up(Queue& queue, const std::string& path, Existing existing) {
  const std::string destination = behind_links(path);
  check_destination(queue.path(), destination, existing);
  Draft draft(destination);

  draft.copy_from(queue);
  draft.leave_wal_mode();
  draft.publish(existing);
  return size_of(destination);
}

}  // namespace kite::queue
