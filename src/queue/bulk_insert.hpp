#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "base/limits.hpp"
#include "queue/sqlite.hpp"

namespace kite::queue {

/// Inserts rows several to a statement, because starting a statement costs more than a row does.
/// Queries do not see a row before `flush`, and rows that are never flushed are dropped.
class BulkInsert : Pinned {
 public:
  /// `head` is such as `INSERT OR FAIL INTO t`. Keep the result in a static, as all SQL is kept.
  static std::string sql_for(std::string_view head, int columns);

  BulkInsert(Database& database, const std::string& sql) : database_(database), sql_(sql) {}

  template <typename... Values>
  void add(const Values&... values) {
    if (!rows_) rows_.emplace(database_.query(sql_.c_str())).spare_ = values_;
    (rows_->bind_next(bound_, values), ...);
    if (++count_ == kRowsPerStatement) flush();
  }

  void flush();
  bool is_flushed() const { return count_ == 0; }

 private:
  static constexpr int kRowsPerStatement = 32;

  Database& database_;
  const std::string& sql_;
  /// The texts that are bound.
  std::array<char, 16 * kKiB> values_;
  std::optional<Rows> rows_;
  int count_ = 0;
  /// The first parameter is the number of rows.
  int bound_ = 1;
};

}  // namespace kite::queue
