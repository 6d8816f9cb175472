#include <csignal>

#include "base/files.hpp"
#include "base/log.hpp"
#include "cli/command.hpp"
#include "engine/engine.hpp"
#include "io/child.hpp"
#include "queue/report.hpp"
#include "sinks/registry.hpp"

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

/// Calls `proceed` once each sink that has a prelude is through it.
void run_preludes(const Manifest& manifest, Loop& loop, const Task& proceed) {
  const auto left = std::make_shared<std::size_t>(1);
  const Task one_less = [left, proceed] {
    if (--*left == 0) proceed();
  };
  for (const NamedSetting& sink : manifest.sinks()) {
    if (const auto& prelude = kind_of(sink_kinds(), *sink.setting).prelude) {
      ++*left;
      prelude(*sink.setting, loop, one_less);
    }
  }
  one_less();
}

int report_input(const Counters& counters, Engine::Ending ending, const std::string& queue_path) {
  queue::Queue queue(queue_path);
  log::info(
      "{} received, {} delivered, {} filtered, {} failed, {} waiting, {} redelivered, {} "
      "unsubscribed",
      counters["received"], counters["delivered"], counters["filtered"], counters["failed"],
      queue::count_waiting(queue), counters["redelivered"], counters["unsubscribed"]);
  return ending != Engine::Ending::drained || counters["failed"] > 0 ? 1 : 0;
}

int run(const Arguments& arguments) {
  const Manifest manifest = Manifest::load(arguments.text("--manifest").value_or("kite.json"));
  for (const std::string& warning : manifest.warnings()) write_all(STDERR_FILENO, warning + "\n");

  const auto input = arguments.text("--input");
  for (const auto& [name, setting] : manifest.sinks()) {
    if (input == "-" && stdio_use_of(*setting) == StdioUse::owns) {
      throw UsageError("--input - needs stdin, which the sink {} speaks its protocol on", name);
    }
  }
  std::optional<TemporaryFolder> throw_away;
  const std::string queue_path = arguments.has("--queue") ? arguments.text("--queue").value_or("")
                                 : input ? throw_away.emplace().path() + "/queue.db"
                                         : manifest.queue_path();
  const log::Background background_log;
  Loop loop;
  start_reaping(loop);
  std::optional<Engine> engine;
  const Task stop = [&] { engine ? engine->stop() : loop.stop(); };
  const SignalWatch on_term(loop, SIGTERM, stop);
  const SignalWatch on_interrupt(loop, SIGINT, stop);
  const SignalWatch on_hang_up(loop, SIGHUP, [&] {
    if (engine) engine->reopen_sinks();
  });
  const auto start = loop.timer([&] {
    engine.emplace(loop, manifest, open_queue(queue_path), input);
    log::info("{} started, with {}", manifest.name(),
              throw_away ? "a throw-away queue" : "the queue " + queue_path);
  });
  run_preludes(manifest, loop, [&] { start->start(Millis(0)); });
  loop.run();
  if (!engine) return 0;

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
