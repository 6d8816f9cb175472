#include "cli/queue_common.hpp"

#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/output.hpp"
#include "engine/manifest.hpp"
#include "queue/location.hpp"

namespace kite::cli {
namespace {

std::optional<std::string> queue_of_local_manifest() {
  try {
    std::string path = Manifest::for_serving("kite.json").queue_path();
    if (file_exists(path)) return path;
  } catch (const UsageError&) {
    // It was only a guess, and a broken manifest must not keep anyone from their queue.
    return std::nullopt;
  }
  return std::nullopt;
}

std::string only_queue() {
  const std::vector<std::string> paths = queue::existing_paths();
  if (paths.empty()) throw Error("there is no queue yet; name one with --manifest or --queue");
  if (paths.size() > 1) {
    throw UsageError("there are several queues; pick one with --manifest or --queue: {}",
                     join(paths, ", "));
  }
  return paths.front();
}

}  // namespace

std::vector<Flag> with_queue_flags(std::vector<Flag> flags) {
  flags.push_back({"--manifest", "FILE", "Use this manifest's queue"});
  flags.push_back({"--queue", "FILE", "Use this queue"});
  flags.push_back(json_flag());
  return flags;
}

std::string find_queue(const Arguments& arguments) {
  std::optional<std::string> path = arguments.text("--queue");
  if (const auto manifest = arguments.text("--manifest"); manifest && !path) {
    // The laxer reading, because the manifest may be one for `kite serve`.
    path = Manifest::for_serving(manifest).queue_path();
  }
  if (!path) path = queue_of_local_manifest();
  if (!path) return only_queue();
  if (!file_exists(*path)) throw Error("there is no queue at {}", *path);
  return *path;
}

std::vector<std::string> findable_queues() {
  std::vector<std::string> paths = queue::existing_paths();
  const auto local = queue_of_local_manifest();
  if (local && !is_one_of(*local, paths)) paths.push_back(*local);
  return paths;
}

Seq seq_given(const Arguments& arguments, const std::string& flag) {
  const std::string text = arguments.text(flag).value_or("");
  const auto seq = parse_unsigned(text.substr(text.starts_with('#') ? 1 : 0));
  if (!seq || *seq > INT64_MAX)
    throw UsageError(R"({} takes an event's number, not "{}")", flag, text);
  return static_cast<Seq>(*seq);
}

json::Object summary_json(const queue::Summary& event) {
  return json::Object()
      .add("seq", event.seq)
      .add("status", name_of(event.status))
      .add("importance", event.importance ? json::Value(name_of(*event.importance)) : json::Value())
      .add("source", event.source)
      .add("type", event.type)
      .add("id", event.id)
      .add("created", format_time(event.received_at))
      .add("reason", json::or_null(event.reason));
}

std::string show_time(Instant instant) { return format_local_time(instant, "%F %T"); }

}  // namespace kite::cli
