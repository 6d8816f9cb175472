#include "cli/loop_runs.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/log.hpp"
#include "cli/queue_common.hpp"

namespace kite::cli {

std::string_view StoredRun::status() const {
  switch (delivery.status) {
    case Status::delivered: return "done";
    case Status::failed: return "failed";
    case Status::filtered: return "stopped";
    default: return delivery.is_parked ? "blocked" : "running";
  }
}

json::Object StoredRun::to_json() const {
  return json::Object()
      .add("id", run.id)
      .add("status", status())
      .add("skill", json::or_null(run.skill))
      .add("iterations", run.iterations)
      .add("max_iterations", run.max_iterations)
      .add("reason", is_running() ? json::Value() : json::or_null(delivery.reason))
      .add("config", run.config)
      .add("queue", queue_path)
      .add("seq", delivery.seq)
      .add("sink", delivery.sink)
      .add("created", format_time(delivery.received_at));
}

std::vector<StoredRun> runs_in(const std::string& queue_path) {
  std::vector<StoredRun> runs;
  if (!file_exists(queue_path)) return runs;
  queue::Queue queue(queue_path);
  for (queue::ProgressNote& note : queue::read_progress_notes(queue, "skill_loop")) {
    if (auto run = skill_loop::Run::from_json(std::exchange(note.progress, {})))
      runs.push_back({queue_path, std::move(note), std::move(*run)});
  }
  return runs;
}

std::vector<StoredRun> find_runs(const Arguments& arguments) {
  if (arguments.has("--queue") || arguments.has("--manifest"))
    return runs_in(find_queue(arguments));
  std::vector<StoredRun> all;
  for (const std::string& path : findable_queues()) {
    try {
      std::ranges::move(runs_in(path), std::back_inserter(all));
    } catch (const Error& error) {
      log::warn("{}", error.what());
    }
  }
  std::ranges::stable_sort(all, std::greater(),
                           [](const StoredRun& one) { return one.delivery.received_at; });
  return all;
}

StoredRun find_run(const Arguments& arguments) {
  const std::string id = arguments.text("ID").value_or("");
  std::vector<StoredRun> runs = find_runs(arguments);
  std::erase_if(runs,
                [&](const StoredRun& one) { return id.empty() || !one.run.id.starts_with(id); });
  if (runs.empty()) throw Error("there is no run {}; kite loop ls lists them", id);
  if (runs.size() > 1)
    throw Error("several runs begin with {}; give more of the id, or --queue", id);
  return std::move(runs.front());
}

}  // namespace kite::cli
