#include "pipeline/hook_runner.hpp"

#include <set>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "event/variables.hpp"
#include "json/build.hpp"
#include "json/check.hpp"

namespace kite {

std::string printed_object(std::string_view output) {
  if (trim(output).empty()) return {};
  if (const auto error = json::check(output))
    throw Error("its output is not JSON: {}", error->message);
  const json::Kind kind = json::View(output).kind();
  if (kind != json::Kind::object) throw Error("its output is {}, not an object", describe(kind));
  return std::string(output);
}

std::string merge_objects(const std::string& object, json::View addition) {
  if (object.empty()) return json::minify(addition.raw());
  json::Object merged;
  std::set<std::string> taken;
  for (const auto& [key, value] : json::View(object).members()) {
    taken.insert(key.text());
    merged.add(key.text(), value);
  }
  for (const auto& [key, value] : addition.members()) {
    if (!taken.contains(key.text())) merged.add(key.text(), value);
  }
  return merged.text();
}

HookRunner::HookRunner(Loop& loop, std::shared_ptr<const Pipeline> pipeline, std::string queue_path)
    : loop_(loop),
      pipeline_(std::move(pipeline)),
      queue_path_(std::move(queue_path)),
      lines_(pipeline_->hooks.size()) {}

void HookRunner::enrich(const Record& record, std::function<void(Enrichment)> done) {
  const auto job = jobs_.insert(jobs_.end(), Job{record, std::move(done)});
  Facts facts(*job->record.event, record.origin);
  for (std::size_t index = 0; index < pipeline_->hooks.size(); ++index) {
    if (pipeline_->hooks[index].matches(facts, nullptr)) job->hooks_left.push_back(index);
  }
  if (job->hooks_left.empty()) {
    job->timer = loop_.timer([this, job] { advance(job); });
    job->timer->start(Millis(0));
  } else {
    advance(job);
  }
}

void HookRunner::advance(JobRef job) {
  if (job->hooks_left.empty()) {
    Job finished = std::move(*job);
    jobs_.erase(job);
    finished.done(std::move(finished.result));
    return;
  }
  lines_[job->hooks_left.front()].waiting.push_back(job);
  start_waiting(job->hooks_left.front());
}

void HookRunner::start_waiting(std::size_t hook_index) {
  Line& line = lines_[hook_index];
  const Hook& hook = pipeline_->hooks[hook_index];
  for (; !line.waiting.empty() && line.running < hook.concurrency; line.waiting.pop_front()) {
    ++line.running;
    start(line.waiting.front(), hook);
  }
}

void HookRunner::start(JobRef job, const Hook& hook) {
  const auto on_exit = [this, job, &hook](const Exit& exit) {
    finish_hook(job,
                job->timed_out ? "timed out after " + format_duration(hook.timeout)
                : exit.output_too_large
                    ? fmt::format("its output is larger than the limit of {} MiB",
                                  kMaxHookOutputBytes / kMiB)
                : exit.succeeded() ? ""
                                   : exit.describe(),
                exit.output);
  };
  try {
    job->child =
        std::make_unique<Child>(loop_,
                                Command{.arguments = hook.arguments,
                                        .variables = event_variables(job->record, queue_path_),
                                        .input = hook.input(*job->record.event) + "\n",
                                        .max_output_bytes = kMaxHookOutputBytes,
                                        .inherited = hook.inherited,
                                        .kill_after = hook.kill_after},
                                on_exit);
  } catch (const Error& error) {
    job->timer =
        loop_.timer([this, job, why = std::string(error.what())] { finish_hook(job, why, ""); });
    job->timer->start(Millis(0));
    return;
  }
  job->timer = loop_.timer([job] {
    job->timed_out = true;
    job->child->terminate();
  });
  job->timer->start(hook.timeout);
}

void HookRunner::finish_hook(JobRef job, std::string failure, const std::string& output) {
  const std::size_t index = job->hooks_left.front();
  const Hook& hook = pipeline_->hooks[index];
  std::string object;
  try {
    if (failure.empty()) object = hook.read_output(output);
  } catch (const Error& error) {
    failure = error.what();
  }
  job->child.reset();
  job->timer.reset();
  job->timed_out = false;
  if (!failure.empty() && ++job->attempts < hook.max_attempts) {
    job->timer = loop_.timer([this, job, &hook] { start(job, hook); });
    job->timer->start(hook.retry.after(job->attempts));
    return;
  }
  if (!object.empty()) job->result.object = merge_objects(job->result.object, json::View(object));
  const std::string tries = job->attempts > 1 ? " " + plural(job->attempts, "time") : "";
  job->result.notes.push_back(
      {failure.empty()
           ? fmt::format("{} {}", hook.name, object.empty() ? "printed nothing" : "enriched it")
           : fmt::format("{} failed{}: {}", hook.name, tries, failure),
       !failure.empty(), index});

  job->hooks_left.pop_front();
  job->attempts = 0;
  --lines_[index].running;
  start_waiting(index);
  advance(job);
}

}  // namespace kite
