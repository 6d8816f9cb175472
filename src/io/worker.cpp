#include "io/worker.hpp"

#include <condition_variable>
#include <deque>

namespace kite {

struct Worker::Shared {
  std::shared_ptr<Mailbox> mailbox;
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::function<Task()>> jobs;
  bool closing = false;
  bool finished = false;

  std::function<Task()> next_job() {
    std::unique_lock lock(mutex);
    changed.wait(lock, [this] { return closing || !jobs.empty(); });
    if (jobs.empty()) {
      finished = true;
      changed.notify_all();
      return nullptr;
    }
    auto job = std::move(jobs.front());
    jobs.pop_front();
    return job;
  }

  void serve() {
    while (const auto job = next_job()) {
      try {
        if (Task done = job()) mailbox->post(std::move(done));
      } catch (...) {
        mailbox->post([failure = std::current_exception()] { std::rethrow_exception(failure); });
      }
    }
  }
};

Worker::Worker(Loop& loop) : shared_(std::make_shared<Shared>()) {
  shared_->mailbox = loop.mailbox();
  thread_ = std::thread([shared = shared_] { shared->serve(); });
}

Worker::~Worker() {
  std::unique_lock lock(shared_->mutex);
  shared_->closing = true;
  shared_->changed.notify_all();
  if (!thread_.joinable()) return;
  if (shared_->changed.wait_for(lock, kPatience, [this] { return shared_->finished; })) {
    lock.unlock();
    thread_.join();
  } else {
    thread_.detach();
  }
}

void Worker::enqueue(std::function<Task()> job) {
  const std::lock_guard lock(shared_->mutex);
  shared_->jobs.push_back(std::move(job));
  shared_->changed.notify_all();
}

}  // namespace kite
