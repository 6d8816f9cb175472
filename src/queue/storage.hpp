#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "io/worker.hpp"
#include "queue/file_guard.hpp"
#include "queue/queue.hpp"

namespace kite::queue {

/// The thread that does the disk work. All writes that arrive during one commit share the next.
/// Call it from the loop; each `done` runs on the loop, unless this object is gone by then.
class Storage : Pinned {
 public:
  /// `on_trouble` says why writes have begun to fail, and is given nothing once they work again.
  Storage(Loop& loop, std::unique_ptr<Queue> queue,
          std::function<void(std::optional<std::string>)> on_trouble);
  /// Finishes the commit under way, and drops the jobs that are left.
  ~Storage();

  /// `job` sees what has been committed, and works even while the disk is full.
  template <typename Job, typename Done>
  void read(Job job, Done done) {
    submit(reads_, wrap(std::move(job), std::move(done)));
  }

  /// For a read whose work grows with the queue. It runs on a thread and a connection of its own,
  /// so it delays no commit.
  template <typename Job, typename Done>
  void report(Job job, Done done) {
    if (!reporter_) reporter_.emplace(loop_);
    reporter_->run(
        [job = std::move(job), reader = reader_] {
          const Transaction snapshot(*reader, Database::Access::read);
          return job(*reader);
        },
        std::move(done));
  }

  /// `done` follows the synced commit. While the disk is full `job` is rolled back and tried again,
  /// so it must change nothing but the queue, and a later job may overtake it.
  template <typename Job, typename Done>
  void write(Job job, Done done) {
    submit(writes_, wrap(std::move(job), std::move(done)));
  }

  /// The same, but just after a commit it waits a moment for another write to share its sync.
  template <typename Job, typename Done>
  void write_unhurried(Job job, Done done) {
    submit(writes_, wrap(std::move(job), std::move(done)), false);
  }

 private:
  /// Does the work, and returns what to tell the loop.
  using Work = std::function<Task(Queue&)>;
  using Batch = std::vector<Work>;

  template <typename Job, typename Done>
  Work wrap(Job job, Done done) {
    return [job = std::move(job), done = lifetime_.bind(std::move(done))](Queue& queue) -> Task {
      return [done, result = job(queue)]() mutable { done(std::move(result)); };
    };
  }

  void submit(Batch& batch, Work work, bool is_urgent = true);
  void serve();
  void take_writes(Batch& batch);
  /// Returns why it could not, if it could not. Latecomers are the writes that arrive during the
  /// batch's work: they join it, and save a sync.
  std::optional<std::string> commit(Batch& batch, bool takes_latecomers);
  void commit_or_keep(Batch batch);

  Loop& loop_;
  std::shared_ptr<Mailbox> mailbox_;
  std::unique_ptr<Queue> queue_;
  std::shared_ptr<Queue> reader_;
  std::optional<Worker> reporter_;
  Lifetime lifetime_;
  std::function<void(std::optional<std::string>)> on_trouble_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Batch reads_;
  Batch writes_;
  bool has_urgent_write_ = false;
  bool closing_ = false;

  // Only the thread uses these.
  FileGuard guard_{*queue_};
  Batch stuck_;
  bool in_trouble_ = false;

  std::thread thread_;
};

}  // namespace kite::queue
