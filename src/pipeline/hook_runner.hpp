#pragma once

#include <deque>
#include <list>
#include <memory>

#include "io/child.hpp"
#include "pipeline/pipeline.hpp"

namespace kite {

struct Enrichment {
  /// The hooks' objects, merged; empty if none printed one.
  std::string object;
  struct Note {
    std::string text;
    bool is_failure;
    /// Its place in the pipeline's hooks.
    std::size_t hook;
  };
  /// One for each hook that ran.
  std::vector<Note> notes;
};

/// Adds the members of `addition` that `object` lacks. Each is a JSON object; `object` may be
/// empty.
std::string merge_objects(const std::string& object, json::View addition);

/// Runs an event's hooks one after another, and different events side by side, within each hook's
/// `concurrency`. Destroying it terminates what is running.
class HookRunner : Pinned {
 public:
  HookRunner(Loop& loop, std::shared_ptr<const Pipeline> pipeline, std::string queue_path = {});

  /// `done` is never called from inside this call.
  void enrich(const Record& record, std::function<void(Enrichment)> done);

 private:
  struct Job {
    Record record;
    std::function<void(Enrichment)> done;
    std::deque<std::size_t> hooks_left;
    Enrichment result;
    std::unique_ptr<Child> child;
    std::unique_ptr<Timer> timer;
    bool timed_out = false;
    unsigned attempts = 0;
  };
  using JobRef = std::list<Job>::iterator;

  struct Line {
    std::size_t running = 0;
    std::deque<JobRef> waiting;
  };

  void advance(JobRef job);
  void start_waiting(std::size_t hook_index);
  void start(JobRef job, const Hook& hook);
  /// `failure` is empty if the hook succeeded.
  void finish_hook(JobRef job, std::string failure, const std::string& output);

  Loop& loop_;
  std::shared_ptr<const Pipeline> pipeline_;
  std::string queue_path_;
  std::list<Job> jobs_;
  std::vector<Line> lines_;
};

}  // namespace kite
