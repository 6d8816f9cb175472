#include "queue/storage.hpp"

#include <malloc.h>
#include <sqlite3.h>

#include "base/log.hpp"

namespace kite::queue {
namespace {

/// How often to try again while the disk is full, or while a reader keeps the log from shrinking,
/// and how often a queue that nobody writes looks for its files.
constexpr std::chrono::seconds kChoreInterval{1};
constexpr Millis kUnhurriedWait{2};

/// What a burst has left behind, in the whole process.
void give_memory_back(Queue& queue) {
  sqlite3_db_release_memory(queue.native());
  malloc_trim(0);
}

}  // namespace

Storage::Storage(Loop& loop, std::unique_ptr<Queue> queue,
                 std::function<void(std::optional<std::string>)> on_trouble)
    : loop_(loop),
      mailbox_(loop.mailbox()),
      queue_(std::move(queue)),
      reader_(std::make_shared<Queue>(queue_->path())),
      on_trouble_(lifetime_.bind(std::move(on_trouble))),
      thread_([this] {
        try {
          serve();
        } catch (...) {
          mailbox_->post([failure = std::current_exception()] { std::rethrow_exception(failure); });
        }
      }) {}

Storage::~Storage() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  changed_.notify_one();
  thread_.join();
  guard_.leave();
}

void Storage::submit(Batch& batch, Work work, bool is_urgent) {
  {
    const std::lock_guard lock(mutex_);
    batch.push_back(std::move(work));
    has_urgent_write_ = has_urgent_write_ || (is_urgent && &batch == &writes_);
  }
  changed_.notify_one();
}

void Storage::serve() {
  using Steady = std::chrono::steady_clock;
  Steady::time_point next_chores;
  Steady::time_point unhurried_until;
  bool has_worked = true;
  bool log_is_stuck = false;
  for (;;) {
    const bool has_chores = !stuck_.empty() || queue_->log_is_oversized();
    if (!has_chores) next_chores = Steady::now() + kChoreInterval;
    Batch reads;
    Batch writes;
    {
      std::unique_lock lock(mutex_);
      const auto has_work = [this] { return closing_ || !reads_.empty() || !writes_.empty(); };
      changed_.wait_until(lock, next_chores, has_work);
      changed_.wait_until(lock, unhurried_until, [this] {
        return closing_ || !reads_.empty() || has_urgent_write_ || writes_.empty();
      });
      if (closing_) return;
      reads.swap(reads_);
      if (std::exchange(has_urgent_write_, false) || Steady::now() >= unhurried_until)
        writes.swap(writes_);
    }
    guard_.check();
    if (!reads.empty() || !writes.empty()) {
      has_worked = true;
    } else if (std::exchange(has_worked, false)) {
      give_memory_back(*queue_);
    }
    // Reads first, so that the loop has something to do during the sync.
    for (const Work& read : reads) mailbox_->post(read(*queue_));
    if (has_chores && Steady::now() >= next_chores) {
      try {
        queue_->try_to_empty_log();
        log_is_stuck = false;
      } catch (const WriteTrouble& trouble) {
        if (!std::exchange(log_is_stuck, true)) log::warn("cannot checkpoint {}", trouble.what());
      }
      writes.insert(writes.begin(), stuck_.begin(), stuck_.end());
      stuck_.clear();
      next_chores = Steady::now() + kChoreInterval;
    }
    if (writes.empty()) continue;
    commit_or_keep(std::move(writes));
    unhurried_until = Steady::now() + kUnhurriedWait;
  }
}

void Storage::take_writes(Batch& batch) {
  const std::lock_guard lock(mutex_);
  // No write may overtake a read that came before it.
  if (!reads_.empty()) return;
  std::move(writes_.begin(), writes_.end(), std::back_inserter(batch));
  writes_.clear();
  has_urgent_write_ = false;
}

std::optional<std::string> Storage::commit(Batch& batch, bool takes_latecomers) {
  std::vector<Task> reports;
  try {
    Transaction transaction(*queue_);
    const auto do_the_rest = [&] {
      while (reports.size() < batch.size()) reports.push_back(batch[reports.size()](*queue_));
    };
    do_the_rest();
    if (takes_latecomers) take_writes(batch);
    do_the_rest();
    transaction.commit();
    guard_.check();
  } catch (const WriteTrouble& trouble) {
    return trouble.what();
  }
  for (Task& report : reports) mailbox_->post(std::move(report));
  return std::nullopt;
}

void Storage::commit_or_keep(Batch batch) {
  std::optional<std::string> trouble = commit(batch, true);
  if (trouble) {
    // A small job, such as recording a delivery, may fit where the whole batch did not.
    for (Work& work : batch) {
      Batch alone{std::move(work)};
      if (batch.size() == 1 || commit(alone, false)) stuck_.push_back(std::move(alone.front()));
    }
  }
  if (std::exchange(in_trouble_, !stuck_.empty()) != !stuck_.empty()) {
    if (stuck_.empty()) trouble.reset();
    mailbox_->post([report = on_trouble_, trouble] { report(trouble); });
  }
}

}  // namespace kite::queue
