#pragma once

#include <functional>
#include <memory>
#include <thread>

#include "io/loop.hpp"

namespace kite {

/// A thread for calls that may block for ever, such as a write to stdout or a name look-up.
/// Jobs run in order. Destroying it abandons a job that is stuck, so a job must own all it uses.
class Worker : Pinned {
 public:
  explicit Worker(Loop& loop);
  /// Gives the jobs that are left `kPatience` to finish.
  ~Worker();

  /// Runs `job` on the thread, then `done` with its result on the loop, unless this is gone by
  /// then. What `job` throws ends the loop.
  template <typename Job, typename Done>
  void run(Job job, Done done) {
    enqueue([job = std::move(job), done = lifetime_.bind(std::move(done))]() mutable -> Task {
      return [done = std::move(done), result = job()]() mutable { done(std::move(result)); };
    });
  }

  /// For a job whose end nobody awaits.
  template <typename Job>
  void run(Job job) {
    enqueue([job = std::move(job)]() mutable -> Task {
      job();
      return nullptr;
    });
  }

  /// The jobs that are left still run, but the destructor does not wait for them.
  void abandon() { thread_.detach(); }

 private:
  static constexpr Millis kPatience{200};
  struct Shared;

  void enqueue(std::function<Task()> job);

  std::shared_ptr<Shared> shared_;
  std::thread thread_;
  Lifetime lifetime_;
};

}  // namespace kite
