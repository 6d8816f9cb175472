#include "queue/bulk_insert.hpp"

namespace kite::queue {

std::string BulkInsert::sql_for(std::string_view head, int columns) {
  std::string rows;
  for (int at = 0; at < kRowsPerStatement * columns; ++at) {
    rows += fmt::format("{}?{}", at == 0 ? "" : at % columns == 0 ? "), (" : ", ", at + 2);
  }
  return fmt::format("{} SELECT * FROM (VALUES ({})) LIMIT ?1", head, rows);
}

void BulkInsert::flush() {
  if (!rows_) return;
  rows_->bind(1, std::exchange(count_, 0));
  bound_ = 1;
  std::exchange(rows_, std::nullopt)->next();
}

}  // namespace kite::queue
