#include "queue/records.hpp"

#include <algorithm>
#include <iterator>
#include "json/build.hpp"
#include "queue/storage.hpp"

namespace kite::queue {
namespace {

constexpr std::string_view kOwner = "record";
constexpr std::string_view kSinkPrefix = "sink/";

}  // namespace

Records::Map Records::read_all(Queue& queue) {
  Map all;
  for (Rows rows = queue.query("SELECT key, value FROM state WHERE owner = ?", kOwner);
       rows.next();)
    all[rows.text(0)] = rows.text(1);
  return all;
}

std::string Records::prefix_of(std::string_view sink) {
  return fmt::format("{}{}/", kSinkPrefix, json::quote(sink));
}

void Records::erase_those_of_other_sinks(const std::vector<std::string>& sinks) {
  std::vector<std::string> kept;
  std::ranges::transform(sinks, std::back_inserter(kept), prefix_of);
  std::vector<std::string> gone;
  for (const auto& entry : shared_->all) {
    const std::string& name = entry.first;
    if (name.starts_with(kSinkPrefix) && std::ranges::none_of(kept, [&](const std::string& prefix) {
          return name.starts_with(prefix);
        }))
      gone.push_back(name);
  }
  for (const std::string& name : gone) save(name, "", [] {});
}

std::vector<std::string> Records::under(const Map& all, const std::string& prefix) {
  std::vector<std::string> values;
  for (auto at = all.lower_bound(prefix); at != all.end() && at->first.starts_with(prefix); ++at)
    values.push_back(at->second);
  return values;
}

void Records::save(const std::string& name, std::string value, std::function<void()> done) {
  {
    const std::lock_guard lock(shared_->mutex);
    if (value.empty()) {
      shared_->all.erase(name);
    } else {
      shared_->all[name] = std::move(value);
    }
  }
  // It writes the latest value, because on a full disk an older write may come after a newer one.
  storage_.write(
      [shared = shared_, name](Queue& queue) {
        std::unique_lock lock(shared->mutex);
        const std::string latest = shared->all.contains(name) ? shared->all.at(name) : "";
        lock.unlock();
        if (latest.empty()) {
          queue.run("DELETE FROM state WHERE owner = ? AND key = ?", kOwner, Blob{name});
        } else {
          queue.set_state(kOwner, name, latest);
        }
        return true;
      },
      [done = std::move(done)](bool) { done(); });
}

}  // namespace kite::queue
