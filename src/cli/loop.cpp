#include "base/text.hpp"
#include "base/utf8.hpp"
#include "cli/loop_runs.hpp"
#include "cli/output.hpp"
#include "cli/queue_common.hpp"
#include "cli/queue_editor.hpp"

namespace kite::cli {

Command loop_run_command();

namespace {

constexpr std::uint64_t kDefaultLimit = 50;

int list(const Arguments& arguments) {
  std::vector<StoredRun> runs = find_runs(arguments);
  // One that is not over is always shown.
  std::uint64_t room = arguments.count("--limit").value_or(kDefaultLimit);
  std::erase_if(runs, [&](const StoredRun& one) {
    return is_settled(one.delivery.status) && (room == 0 || room-- == 0);
  });
  json::Array all;
  std::vector<Row> rows{{"ID", "STATUS", "SKILL", "ITERATIONS", "CREATED", "CONFIG"}};
  for (const StoredRun& one : runs) {
    all.add(one.to_json());
    rows.push_back({one.run.id, std::string(one.status()),
                    one.run.skill.empty() ? "-" : one.run.skill,
                    fmt::format("{}/{}", one.run.iterations, one.run.max_iterations),
                    show_time(one.delivery.received_at), one.run.config});
  }
  if (arguments.has("--json")) {
    print_json(all.text());
  } else {
    print(runs.empty() ? "There are no runs.\n" : table(rows));
  }
  return 0;
}

int show(const Arguments& arguments) {
  const StoredRun stored = find_run(arguments);
  const skill_loop::Run& run = stored.run;
  const bool has_output = run.output || run.skill.empty();
  const std::string text = run.output.value_or(run.input);
  if (arguments.has("--json")) {
    print_json(stored.to_json()
                   .add("steps", run.steps_json())
                   .add(has_output ? "output" : "input", text)
                   .text());
    return 0;
  }
  const std::string summary = stored.to_json().text();
  std::vector<Row> facts;
  for (const auto& [key, value] : json::View(summary).members()) {
    if (value.has_value()) facts.push_back({key.text(), value.word()});
  }
  std::vector<Row> steps{{"ENDED", "SKILL", "ROUTE", "REASON"}};
  for (const auto& step : run.steps)
    steps.push_back({step.at, step.skill, step.route, step.reason});
  std::string page = table(facts) + (run.steps.empty() ? "" : "\n" + table(steps)) +
                     (has_output ? "\nThe last output:\n" : "\nThe next input:\n");
  for (const std::string_view line : split(trim(text), '\n')) page += "  " + printable(line) + "\n";
  print(page);
  return 0;
}

/// Returns whether a running kite did it.
bool apply(const StoredRun& stored, queue::Change::Kind kind, std::optional<std::string> progress) {
  QueueEditor editor(stored.queue_path);
  const queue::Changed changed = editor.apply({.kind = kind,
                                               .seqs = {stored.delivery.seq},
                                               .sink = stored.delivery.sink,
                                               .progress = std::move(progress)});
  if (!changed.skipped.empty())
    throw Error("run {}: {}", stored.run.id, changed.skipped.front().why);
  return editor.kite_is_running();
}

void announce(const Arguments& arguments, const StoredRun& stored, std::string_view status,
              std::string_view sentence) {
  if (arguments.has("--json")) {
    print_json(json::Object().add("id", stored.run.id).add("status", status).text());
  } else {
    print(fmt::format("Run {} {}.\n", stored.run.id, sentence));
  }
}

int resume(const Arguments& arguments) {
  const StoredRun stored = find_run(arguments);
  const std::string answer = arguments.text("--prompt").value_or("");
  const std::string resumption = skill_loop::Run::resumption(answer);
  if (resumption.size() - skill_loop::Run::resumption("").size() > skill_loop::kMaxAnswerBytes)
    throw UsageError("--prompt is longer than the limit of {} KiB",
                     skill_loop::kMaxAnswerBytes / kKiB);
  if (stored.run.skill.empty()) throw Error("run {} is done", stored.run.id);
  const bool is_own = stored.delivery.sink == kOwnLoopSink;
  if (stored.is_running()) {
    if (is_own && answer.empty() && queue::Lock::try_take(stored.queue_path).has_value())
      return finish_in_foreground(stored);
    throw Error("run {} is not waiting for anyone; stop it first", stored.run.id);
  }
  const bool kite_is_running = apply(stored, queue::Change::Kind::resume, resumption);
  if (is_own && !kite_is_running) return finish_in_foreground(stored);
  announce(arguments, stored, "running",
           kite_is_running ? "goes on" : "goes on when kite next runs");
  return 0;
}

int stop(const Arguments& arguments) {
  const StoredRun stored = find_run(arguments);
  if (is_settled(stored.delivery.status))
    throw Error("run {} is {} already", stored.run.id, stored.status());
  apply(stored, queue::Change::Kind::stop, std::nullopt);
  announce(arguments, stored, "stopped", "is stopped");
  return 0;
}

}  // namespace

Command loop_command() {
  const Flag id{"ID", "", "The run's id, or the start of it"};
  return {
      .name = "loop",
      .help = "Run skill-loop workflows, and manage their runs",
      .subcommands = {
          loop_run_command(),
          {"ls", "List runs, newest first",
           with_queue_flags({{"--limit", "N", "How many that are over (default: 50)"}}), list},
          {"show", "Show a run's steps", with_queue_flags({id}), show},
          {"resume", "Go on with a run that is blocked, failed, stopped or cut short",
           with_queue_flags({id, {"--prompt", "TEXT", "Your answer, for the next skill"}}), resume},
          {"stop", "End a run, and its agent", with_queue_flags({id}), stop}}};
}

}  // namespace kite::cli
