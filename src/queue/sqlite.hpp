#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>

#include "base/error.hpp"
#include "base/pinned.hpp"
#include "base/time.hpp"
#include "event/reason.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace kite::queue {

/// The file cannot be written just now: the disk is full or failing, or another process holds it.
class WriteTrouble : public Error {
 public:
  using Error::Error;
};

struct Blob {
  std::string_view bytes;
};

/// Empty text is stored as NULL.
inline std::optional<std::string_view> or_null(std::string_view text) {
  if (text.empty()) return std::nullopt;
  return text;
}

class Database;

/// `sql` with the numbers in place of names such as `{ready}`.
std::string with_numbers(std::string_view sql);

/// A statement being run. Its text columns are only good until the next row.
class Rows {
 public:
  Rows(const Database& database, sqlite3_stmt* statement);

  bool next();

  bool is_null(int column) const;
  std::int64_t integer(int column) const;
  std::optional<std::int64_t> optional_integer(int column) const;
  std::string_view view(int column) const;
  std::string text(int column) const { return std::string(view(column)); }
  Instant instant(int column) const { return Instant(Millis(integer(column))); }
  /// Of the columns `reason, cause, about`.
  Reason reason(int first_column) const;
  template <typename T>
  T as(int column) const {
    return static_cast<T>(integer(column));
  }

 private:
  friend class Database;
  friend class BulkInsert;

  /// Binds the parameter after `index`, and counts on. A reason takes three: `reason, cause,
  /// about`.
  template <typename T>
  void bind_next(int& index, const T& value) {
    if constexpr (std::is_same_v<T, Reason>) {
      bind(++index, or_null(value.text));
      bind(++index, value.cause);
      bind(++index, value.about);
    } else {
      bind(++index, value);
    }
  }
  template <typename T>
  void bind(int index, const T& value) {
    if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      bind_integer(index, static_cast<std::int64_t>(value));
    } else if constexpr (std::is_same_v<T, Instant>) {
      bind_integer(index, value.time_since_epoch().count());
    } else if constexpr (std::is_same_v<T, Blob>) {
      bind_blob(index, value.bytes);
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      bind_text(index, value);
    } else if (value) {
      bind(index, *value);
    }
  }
  void bind_integer(int index, std::int64_t value);
  void bind_text(int index, std::string_view text);
  void bind_blob(int index, std::string_view bytes);
  /// SQLite allocates for each value that it copies, so a copy goes into `spare_` if there is room.
  std::optional<std::string_view> keep(std::string_view bytes);

  const Database* database_;
  std::unique_ptr<sqlite3_stmt, void (*)(sqlite3_stmt*)> statement_;
  std::span<char> spare_;
};

/// One connection, for one thread at a time. Every call may block, and throws an Error that names
/// the file. SQL must be a constant, because statements are kept by its address; values are bound.
/// It may name a status or a hold in braces.
class Database : Pinned {
 public:
  enum class Access { read, write };

  Database(std::string path, Access access);
  virtual ~Database();

  const std::string& path() const { return path_; }

  template <typename... Values>
  Rows query(const char* sql, const Values&... values) {
    Rows rows(*this, prepared(sql));
    [[maybe_unused]] int index = 0;
    (rows.bind_next(index, values), ...);
    return rows;
  }

  /// Returns the number of rows changed.
  template <typename... Values>
  std::int64_t run(const char* sql, const Values&... values) {
    query(sql, values...).next();
    return changes();
  }

  /// The first column of the first row, unless there is none or it is NULL.
  template <typename... Values>
  std::optional<std::int64_t> integer(const char* sql, const Values&... values) {
    Rows rows = query(sql, values...);
    if (!rows.next() || rows.is_null(0)) return std::nullopt;
    return rows.integer(0);
  }

  void run_script(const std::string& sql);
  std::int64_t last_rowid() const;
  /// Rows changed since the connection was opened.
  std::int64_t total_changes() const;

  /// Until this is called, closing leaves the file and its log exactly as they were.
  void allow_checkpoint_on_close();
  /// Moves the write-ahead log into the file and empties it, unless a reader still needs it.
  void try_to_empty_log();
  /// Writes the log over itself, and syncs it. After a failed sync it can hold a commit that is in
  /// the kernel's cache and will never reach the disk, and a power cut would take all that follows.
  void rewrite_log();

  void check(int code) const;
  sqlite3* native() const { return connection_.get(); }

 private:
  friend class Transaction;

  /// For what a subclass keeps in memory of a write transaction.
  virtual void before_commit() {}
  virtual void after_rollback() {}

  sqlite3_stmt* prepared(const char* sql);
  std::int64_t changes() const;

  std::string path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::unordered_map<const char*, sqlite3_stmt*> statements_;
};

/// Rolls back unless committed.
class Transaction : Pinned {
 public:
  explicit Transaction(Database& database, Database::Access access = Database::Access::write);
  ~Transaction();

  /// Returns once the change is synced to disk.
  void commit();

 private:
  Database& database_;
  bool has_writes_to_undo_;
};

}  // namespace kite::queue
