// The baseline for latency: one small insert in a synced SQLite commit, COUNT times at a steady
// pace. It prints the nanoseconds that each took, one a line.

#include <sqlite3.h>

#include <chrono>
#include <cstddef>
#include <exception>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;
using Database = std::unique_ptr<sqlite3, decltype(&sqlite3_close)>;
using Statement = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

constexpr const char* setup_sql =
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE events (body BLOB)";
constexpr const char* insert_sql = "INSERT INTO events VALUES (zeroblob(100))";

void require(const Database& database, bool succeeded) {
  if (!succeeded) {
    throw std::runtime_error(sqlite3_errmsg(database.get()));
  }
}

Database create(const char* path) {
  sqlite3* handle = nullptr;
  const int status = sqlite3_open(path, &handle);
  Database database(handle, sqlite3_close);
  require(database, status == SQLITE_OK);
  require(database, sqlite3_exec(handle, setup_sql, nullptr, nullptr, nullptr) == SQLITE_OK);
  return database;
}

std::vector<std::chrono::nanoseconds> time_commits(const Database& database, std::size_t count,
                                                   std::chrono::milliseconds interval) {
  sqlite3_stmt* handle = nullptr;
  const int status = sqlite3_prepare_v2(database.get(), insert_sql, -1, &handle, nullptr);
  const Statement insert(handle, sqlite3_finalize);
  require(database, status == SQLITE_OK);

  std::vector<std::chrono::nanoseconds> times(count);
  Clock::time_point due = Clock::now();
  for (std::chrono::nanoseconds& time : times) {
    due += interval;
    std::this_thread::sleep_until(due);
    const Clock::time_point started = Clock::now();
    require(database, sqlite3_step(insert.get()) == SQLITE_DONE);
    sqlite3_reset(insert.get());
    time = Clock::now() - started;
  }
  return times;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "Usage: bare-commit NEW_DATABASE COUNT INTERVAL_MS\n";
    return 2;
  }
  try {
    const std::chrono::milliseconds interval(std::stoi(argv[3]));
    for (const auto time : time_commits(create(argv[1]), std::stoul(argv[2]), interval)) {
      std::cout << time.count() << '\n';
    }
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "bare-commit: " << error.what() << '\n';
    return 1;
  }
}
