#pragma once

#include "event/record.hpp"
#include "pipeline/hook_runner.hpp"
#include "queue/storage.hpp"

namespace kite {

/// Takes pending events through their hooks and the rest of the pipeline. They may finish in any
/// order: lanes do not read past one that has not.
class Enricher : Pinned {
 public:
  Enricher(Loop& loop, queue::Storage& storage, std::string queue_path, OnOutcomes on_outcomes);

  /// Starts it, or changes its pipeline. Events in hand finish with the hooks that they began with.
  void use(std::shared_ptr<const Pipeline> pipeline);

  /// There are pending events.
  void wake();
  /// Kills the hooks that are running. They run again at the next start.
  void stop();
  bool idle() const {
    return !loading_ && concluding_ == 0 && (!runner_ || (running_ == 0 && !more_));
  }

 private:
  void load();
  void conclude(const Record& record, const Enrichment& enrichment);

  Loop& loop_;
  queue::Storage& storage_;
  std::string queue_path_;
  std::shared_ptr<const Pipeline> pipeline_;
  OnOutcomes on_outcomes_;
  std::optional<HookRunner> runner_;
  /// `runner_` has the hooks of an earlier pipeline, and gets no more events.
  bool runner_is_outdated_ = false;
  std::size_t running_ = 0;
  std::size_t concluding_ = 0;
  std::size_t bytes_ = 0;
  bool more_ = false;
  bool loading_ = false;
};

}  // namespace kite
