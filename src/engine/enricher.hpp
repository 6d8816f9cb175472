#pragma once

#include "engine/outcome.hpp"
#include "pipeline/hook_runner.hpp"
#include "queue/storage.hpp"

namespace kite {

/// Takes pending events through their hooks and the rest of the pipeline. They may finish in any
/// order: lanes do not read past one that has not.
class Enricher : Pinned {
 public:
  Enricher(Loop& loop, queue::Storage& storage, std::shared_ptr<const Pipeline> pipeline,
           OnOutcomes on_outcomes);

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
  std::shared_ptr<const Pipeline> pipeline_;
  OnOutcomes on_outcomes_;
  std::optional<HookRunner> runner_;
  std::size_t running_ = 0;
  std::size_t concluding_ = 0;
  std::size_t bytes_ = 0;
  bool more_ = false;
  bool loading_ = false;
};

}  // namespace kite
