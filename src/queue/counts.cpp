#include "queue/counts.hpp"

#include <sqlite3.h>

namespace kite::queue {
namespace {

constexpr const char* kTriggers = R"sql(
CREATE TEMP TRIGGER event_removed AFTER DELETE ON main.events BEGIN SELECT tally('', old.status, NULL); END;
CREATE TEMP TRIGGER delivery_removed AFTER DELETE ON main.deliveries BEGIN SELECT tally(old.sink, old.status, NULL); END;
)sql";

void add_to(StatusCounts& counts, sqlite3_value* status, int amount) {
  if (sqlite3_value_type(status) == SQLITE_NULL) return;
  counts[static_cast<std::size_t>(sqlite3_value_int64(status)) % counts.size()] += amount;
}

}  // namespace

Counts::Counts(Database& database) : database_(database) {
  const auto tally = [](sqlite3_context* context, int, sqlite3_value** values) noexcept {
    const auto* name = static_cast<const char*>(sqlite3_value_blob(values[0]));
    const std::string_view sink(name, static_cast<std::size_t>(sqlite3_value_bytes(values[0])));
    StatusCounts& counts = static_cast<Counts*>(sqlite3_user_data(context))->unsaved_for(sink);
    add_to(counts, values[1], -1);
    add_to(counts, values[2], 1);
    sqlite3_result_value(context, values[2]);
  };
  database.check(sqlite3_create_function(database.native(), "tally", 3, SQLITE_UTF8, this, tally,
                                         nullptr, nullptr));
  database.run_script(kTriggers);
}

StatusCounts& Counts::unsaved_for(std::string_view sink) {
  const auto found = unsaved_.find(sink);
  return found != unsaved_.end() ? found->second : unsaved_[std::string(sink)];
}

void Counts::save() {
  for (const auto& [sink, changes] : std::exchange(unsaved_, {})) {
    for (std::size_t status = 0; status < changes.size(); ++status) {
      if (changes[status] == 0) continue;
      database_.run(
          "INSERT INTO counts VALUES(?1, ?2, ?3) ON CONFLICT DO UPDATE SET count = count + ?3",
          sink, status, changes[status]);
    }
  }
}

}  // namespace kite::queue
