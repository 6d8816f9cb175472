#include <csignal>

#include "base/files.hpp"
#include "base/log.hpp"
#include "cli/command.hpp"
#include "engine/engine.hpp"
#include "io/child.hpp"
#include "queue/report.hpp"

namespace kite::cli {
namespace {

std::unique_ptr<queue::Queue> open_queue(const std::string& path) {
  auto lock = queue::Lock::try_take(path);
  if (!lock) {
    throw Error("another kite is running on the queue {}; give this one its own with --queue FILE",
                path);
  }
  return std::make_unique<queue::Queue>(path, std::move(*lock));
}

int report_input(const Counters& counters, Engine::Ending ending, const std::string& queue_path) {
  queue::Queue queue(queue_path);
  log::info(
      "{} received, {} delivered, {} filtered, {} failed, {} waiting, {} redelivered, {} "
      "unsubscribed",
      counters["received"], counters["delivered"], counters["filtered"], counters["failed"],
      queue::count_waiting(queue), counters["redelivered"], counters["unsubscribed"]);
  return ending == Engine::Ending::gave_up || counters["failed"] > 0 ? 1 : 0;
}

int run(const Arguments& arguments) {
  const Manifest manifest = Manifest::load(arguments.text("--manifest").value_or("kite.json"));
  for (const std::string& warning : manifest.warnings()) write_all(STDERR_FILENO, warning + "\n");

  const auto input = arguments.text("--input");
  std::optional<TemporaryFolder> throw_away;
  const std::string queue_path = arguments.has("--queue") ? arguments.text("--queue").value_or("")
                                 : input ? throw_away.emplace().path() + "/queue.db"
                                         : manifest.queue_path();
  const log::Background background_log;
  Loop loop;
  start_reaping(loop);
  std::optional<Engine> engine;
  const SignalWatch on_term(loop, SIGTERM, [&] { engine->stop(); });
  const SignalWatch on_interrupt(loop, SIGINT, [&] { engine->stop(); });
  engine.emplace(loop, manifest, open_queue(queue_path), input);
  log::info("{} started, with {}", manifest.name(),
            throw_away ? "a throw-away queue" : "the queue " + queue_path);
  loop.run();

  const Engine::Ending ending = engine->ending();
  if (ending == Engine::Ending::abandoned) return 0;
  if (ending == Engine::Ending::asked) log::info("stopped");
  return input ? report_input(engine->counters(), ending, queue_path) : 0;
}

}  // namespace

Command run_command() {
  return {
      "run",
      "Relay events as a manifest says",
      {{"--manifest", "FILE", "The manifest (default: kite.json)"},
       {"--queue", "FILE", "The queue, in place of the manifest's"},
       {"--input", "FILE", "Take events from a file (- for stdin), and exit when all are settled"}},
      run};
}

}  // namespace kite::cli
