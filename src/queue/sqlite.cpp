#include "queue/sqlite.hpp"

#include <fmt/args.h>
#include <sqlite3.h>

#include "event/run.hpp"
#include "queue/hold.hpp"

namespace kite::queue {
namespace {

constexpr int kBusyWaitMillis = 2000;

void release(sqlite3_stmt* statement) {
  sqlite3_reset(statement);
  sqlite3_clear_bindings(statement);
}

/// SQLite takes a null pointer for NULL, whatever the length.
const char* data_of(std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); }

}  // namespace

std::string with_numbers(std::string_view sql) {
  fmt::dynamic_format_arg_store<fmt::format_context> names;
  for (std::size_t status = 0; status < kStatusNames.size(); ++status)
    names.push_back(fmt::arg(kStatusNames.at(status).data(), status));
  for (std::size_t hold = 0; hold < kHoldNames.size(); ++hold)
    names.push_back(fmt::arg(kHoldNames.at(hold).data(), hold));
  names.push_back(fmt::arg("running", static_cast<int>(RunRecord::State::running)));
  // SQLite uses `events_by_status` only for a query that repeats its condition.
  names.push_back(fmt::arg("indexed", "status != 2"));
  names.push_back(fmt::arg("no_reason", "reason = NULL, cause = 0, about = 0"));
  return fmt::vformat(sql, names);
}

Rows::Rows(const Database& database, sqlite3_stmt* statement)
    : database_(&database), statement_(statement, release) {}

bool Rows::next() {
  const int code = sqlite3_step(statement_.get());
  if (code != SQLITE_ROW && code != SQLITE_DONE) database_->check(code);
  return code == SQLITE_ROW;
}

bool Rows::is_null(int column) const {
  return sqlite3_column_type(statement_.get(), column) == SQLITE_NULL;
}

std::int64_t Rows::integer(int column) const {
  return sqlite3_column_int64(statement_.get(), column);
}

std::string_view Rows::view(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

Reason Rows::reason(int first_column) const {
  Reason reason(as<Cause>(first_column + 1), integer(first_column + 2));
  reason.text = view(first_column);
  return reason;
}

std::optional<std::int64_t> Rows::optional_integer(int column) const {
  return is_null(column) ? std::nullopt : std::optional(integer(column));
}

void Rows::bind_integer(int index, std::int64_t value) {
  database_->check(sqlite3_bind_int64(statement_.get(), index, value));
}

std::optional<std::string_view> Rows::keep(std::string_view bytes) {
  if (bytes.size() >= spare_.size()) return std::nullopt;
  const std::string_view kept(spare_.data(), bytes.copy(spare_.data(), bytes.size()));
  spare_ = spare_.subspan(bytes.size());
  return kept;
}

void Rows::bind_text(int index, std::string_view text) {
  const auto kept = keep(text);
  database_->check(sqlite3_bind_text64(statement_.get(), index, data_of(kept.value_or(text)),
                                       text.size(), kept ? SQLITE_STATIC : SQLITE_TRANSIENT,
                                       SQLITE_UTF8));
}

void Rows::bind_blob(int index, std::string_view bytes) {
  const auto kept = keep(bytes);
  database_->check(sqlite3_bind_blob64(statement_.get(), index, data_of(kept.value_or(bytes)),
                                       bytes.size(), kept ? SQLITE_STATIC : SQLITE_TRANSIENT));
}

Database::Database(std::string path, Access access)
    : path_(std::move(path)), connection_(nullptr, sqlite3_close) {
  // Counting its memory takes a lock for every allocation. It is refused if SQLite is already in
  // use.
  [[maybe_unused]] static const int configured = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  // SQLite gives a meaning to names such as `:memory:` and `file:x`.
  const std::string plain_name = path_.starts_with('/') ? path_ : "./" + path_;
  sqlite3* opened = nullptr;
  const int code = sqlite3_open_v2(
      plain_name.c_str(), &opened,
      SQLITE_OPEN_NOMUTEX | (access == Access::read ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE),
      nullptr);
  connection_.reset(opened);
  check(code);
  sqlite3_busy_timeout(opened, kBusyWaitMillis);
  // Or a statement that binds a status is compiled again at each run, in case a partial index now
  // fits.
  sqlite3_db_config(opened, SQLITE_DBCONFIG_ENABLE_QPSG, 1, nullptr);
  sqlite3_db_config(opened, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
}

Database::~Database() {
  for (const auto& entry : statements_) sqlite3_finalize(entry.second);
}

void Database::check(int code) const {
  if (code == SQLITE_OK) return;
  std::string why = sqlite3_errmsg(connection_.get());
  if (const int system = sqlite3_system_errno(connection_.get());
      system != 0 && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN)) {
    why += " (" + errno_text(system) + ")";
  }
  if (code == SQLITE_FULL || code == SQLITE_IOERR || code == SQLITE_BUSY) {
    throw WriteTrouble("{}: {}", path_, why);
  }
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) {
    sqlite3_db_config(connection_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
    throw Error(
        "the queue {} is damaged ({}). It has been kept: move it aside to start afresh, or salvage "
        "it with sqlite3's .recover",
        path_, why);
  }
  throw Error("the queue {}: {}", path_, why);
}

sqlite3_stmt* Database::prepared(const char* sql) {
  sqlite3_stmt*& statement = statements_[sql];
  if (statement == nullptr) {
    check(sqlite3_prepare_v3(connection_.get(), with_numbers(sql).c_str(), -1,
                             SQLITE_PREPARE_PERSISTENT, &statement, nullptr));
  }
  return statement;
}

void Database::run_script(const std::string& sql) {
  check(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

std::int64_t Database::changes() const { return sqlite3_changes64(connection_.get()); }

std::int64_t Database::total_changes() const { return sqlite3_total_changes64(connection_.get()); }

std::int64_t Database::last_rowid() const { return sqlite3_last_insert_rowid(connection_.get()); }

void Database::allow_checkpoint_on_close() {
  sqlite3_db_config(connection_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, nullptr);
}

void Database::try_to_empty_log() {
  sqlite3_busy_timeout(connection_.get(), 0);
  const int code = sqlite3_wal_checkpoint_v2(connection_.get(), nullptr, SQLITE_CHECKPOINT_TRUNCATE,
                                             nullptr, nullptr);
  sqlite3_busy_timeout(connection_.get(), kBusyWaitMillis);
  if (code != SQLITE_BUSY) check(code);
}

void Database::rewrite_log() {
  constexpr sqlite3_int64 kChunkBytes = 65536;
  const auto require = [this](int code) {
    if (code != SQLITE_OK) throw WriteTrouble("{}: {}", path_, sqlite3_errstr(code));
  };
  sqlite3_file* log = nullptr;
  require(sqlite3_file_control(connection_.get(), "main", SQLITE_FCNTL_JOURNAL_POINTER, &log));
  if (log == nullptr || log->pMethods == nullptr) return;
  sqlite3_int64 size = 0;
  require(log->pMethods->xFileSize(log, &size));
  std::string chunk(kChunkBytes, '\0');
  for (sqlite3_int64 offset = 0; offset < size; offset += kChunkBytes) {
    const int length = static_cast<int>(std::min(kChunkBytes, size - offset));
    require(log->pMethods->xRead(log, chunk.data(), length, offset));
    require(log->pMethods->xWrite(log, chunk.data(), length, offset));
  }
  if (size > 0) require(log->pMethods->xSync(log, SQLITE_SYNC_NORMAL));
}

Transaction::Transaction(Database& database, Database::Access access)
    : database_(database), has_writes_to_undo_(access == Database::Access::write) {
  database_.run(access == Database::Access::write ? "BEGIN IMMEDIATE" : "BEGIN");
}

Transaction::~Transaction() {
  sqlite3* connection = database_.connection_.get();
  if (sqlite3_get_autocommit(connection) == 0) {
    sqlite3_exec(connection, "ROLLBACK", nullptr, nullptr, nullptr);
  }
  if (has_writes_to_undo_) database_.after_rollback();
}

void Transaction::commit() {
  database_.before_commit();
  database_.run("COMMIT");
  has_writes_to_undo_ = false;
}

}  // namespace kite::queue
