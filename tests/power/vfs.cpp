// A SQLite VFS that puts the queue on a disk which a test plays: tests/e2e/support/disk.mjs.
//
// Every call on a database, log or journal waits for the test's answer, so the test can fail it,
// hold it, or kill the process in it. The real files stand for the kernel's cache. The test keeps
// what has been synced, and puts that in their place when it cuts the power.

#include <sqlite3.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string_view>

#include "base/fd.hpp"

namespace {

constexpr const char* kSocketVariable = "KITE_TEST_DISK";

enum class Operation : std::int32_t { open, read, write, truncate, sync, remove };

/// Followed by `length` bytes: the path for `open` and `remove`, the data for `write`.
struct Request {
  Operation operation;
  std::int32_t length;
  /// An offset or a size. For `open` and `remove`, whether SQLite syncs the folder.
  std::int64_t number;
};

struct Answer {
  std::int32_t code;
  /// How much of a write reaches the file, which for a failed one may be a part.
  std::int32_t length;
};

sockaddr_un disk_address{};
sqlite3_vfs* real_vfs = nullptr;

/// An error code would pass for a fault that the test had asked for.
void require(bool condition, const char* what) {
  if (condition) return;
  std::perror(what);
  std::abort();
}

/// A connection to the disk. Each file has its own, so a held call stops no other thread.
class Channel {
 public:
  Channel() : socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const auto* address = reinterpret_cast<const sockaddr*>(&disk_address);
    require(connect(socket_.get(), address, sizeof disk_address) == 0, "power-vfs: connect");
  }

  Answer ask(Operation operation, std::int64_t number, std::string_view bytes = {}) const {
    const Request request{operation, static_cast<std::int32_t>(bytes.size()), number};
    send_all({reinterpret_cast<const char*>(&request), sizeof request});
    send_all(bytes);
    Answer answer{};
    ssize_t count = 0;
    do {
      count = recv(socket_.get(), &answer, sizeof answer, MSG_WAITALL);
    } while (count < 0 && errno == EINTR);
    require(count == sizeof answer, "power-vfs: recv");
    // SQLite passes this on as the cause.
    if (answer.code != SQLITE_OK) errno = answer.code == SQLITE_FULL ? ENOSPC : EIO;
    return answer;
  }

 private:
  void send_all(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t count = send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
      require(count >= 0 || errno == EINTR, "power-vfs: send");
      if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
    }
  }

  kite::Fd socket_;
};

/// Takes the place of an open file's methods. Locks and shared memory stay the real ones.
struct Tap : sqlite3_io_methods {
  explicit Tap(const sqlite3_io_methods& methods) : sqlite3_io_methods(methods), real(methods) {}

  const sqlite3_io_methods& real;
  Channel disk;
};

const Tap& tap_of(sqlite3_file* file) { return *static_cast<const Tap*>(file->pMethods); }

int read_file(sqlite3_file* file, void* bytes, int length, sqlite3_int64 offset) {
  const Tap& tap = tap_of(file);
  const int code = tap.disk.ask(Operation::read, offset).code;
  return code != SQLITE_OK ? code : tap.real.xRead(file, bytes, length, offset);
}

int write_file(sqlite3_file* file, const void* bytes, int length, sqlite3_int64 offset) {
  const Tap& tap = tap_of(file);
  const Answer answer =
      tap.disk.ask(Operation::write, offset,
                   {static_cast<const char*>(bytes), static_cast<std::size_t>(length)});
  require(answer.length == 0 || tap.real.xWrite(file, bytes, answer.length, offset) == SQLITE_OK,
          "power-vfs: write");
  return answer.code;
}

int truncate_file(sqlite3_file* file, sqlite3_int64 size) {
  const Tap& tap = tap_of(file);
  const int code = tap.disk.ask(Operation::truncate, size).code;
  return code != SQLITE_OK ? code : tap.real.xTruncate(file, size);
}

/// The real file is only the cache, so a real sync would add nothing but time.
int sync_file(sqlite3_file* file, int /*flags*/) {
  return tap_of(file).disk.ask(Operation::sync, 0).code;
}

int close_file(sqlite3_file* file) {
  const std::unique_ptr<const Tap> tap(&tap_of(file));
  file->pMethods = &tap->real;
  return tap->real.xClose(file);
}

int open_file(sqlite3_vfs* /*vfs*/, const char* path, sqlite3_file* file, int flags,
              int* flags_out) {
  constexpr int kLogs = SQLITE_OPEN_WAL | SQLITE_OPEN_MAIN_JOURNAL;
  const int code = real_vfs->xOpen(real_vfs, path, file, flags, flags_out);
  if (code != SQLITE_OK || path == nullptr || (flags & (SQLITE_OPEN_MAIN_DB | kLogs)) == 0) {
    return code;
  }
  auto tap = std::make_unique<Tap>(*file->pMethods);
  tap->xRead = read_file;
  tap->xWrite = write_file;
  tap->xTruncate = truncate_file;
  tap->xSync = sync_file;
  tap->xClose = close_file;
  // The real VFS syncs the folder along with the first sync of a log that it may have created.
  const bool syncs_folder = (flags & kLogs) != 0 && (flags & SQLITE_OPEN_CREATE) != 0;
  tap->disk.ask(Operation::open, syncs_folder ? 1 : 0, path);
  file->pMethods = tap.release();
  return SQLITE_OK;
}

int remove_file(sqlite3_vfs* /*vfs*/, const char* path, int syncs_folder) {
  const int code = Channel().ask(Operation::remove, syncs_folder, path).code;
  return code != SQLITE_OK ? code : real_vfs->xDelete(real_vfs, path, 0);
}

[[gnu::constructor]] void install() {
  const char* socket_path = std::getenv(kSocketVariable);
  if (socket_path == nullptr) return;
  disk_address.sun_family = AF_UNIX;
  std::string_view(socket_path).copy(disk_address.sun_path, sizeof disk_address.sun_path - 1);
  // The commands that this process starts are on the real disk.
  unsetenv(kSocketVariable);
  unsetenv("LD_PRELOAD");

  real_vfs = sqlite3_vfs_find(nullptr);
  static sqlite3_vfs vfs = *real_vfs;
  vfs.zName = "power";
  vfs.xOpen = open_file;
  vfs.xDelete = remove_file;
  require(sqlite3_vfs_register(&vfs, 1) == SQLITE_OK, "power-vfs: register");
}

}  // namespace
