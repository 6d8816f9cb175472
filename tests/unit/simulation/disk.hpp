#pragma once

#include <deque>
#include <functional>

#include "base/files.hpp"
#include "queue/deliveries.hpp"
#include "queue/ledger_entry.hpp"
#include "queue/sinks.hpp"
#include "tests/unit/support/fake_clock.hpp"
#include "tests/unit/support/property.hpp"

namespace kite::test {

inline constexpr const char* kSink = "default";
/// It takes the results of the other sink, which takes its results in turn.
inline constexpr const char* kEcho = "echo";

/// A real queue, worked as the storage thread works it, but on the fake clock and in one
/// transaction that is rolled back at the end.
class Disk : Pinned {
 public:
  /// Does the work, and returns what to tell the loop.
  using Job = std::function<Task()>;

  Disk(FakeClock& clock, Random& random)
      : clock_(clock),
        random_(random),
        slowest_(1 + random.below(20)),
        timer_(clock.timer([this] { step(); })) {
    start();
    queue::register_sinks(queue, {{kSink, "exec"}, {kEcho, "exec"}});
  }

  queue::Queue& queue = shared_queue();

  void read(Job job) { submit(reads_, std::move(job)); }
  void write(Job job) { submit(writes_, std::move(job)); }
  bool idle() const { return !timer_->active(); }
  std::size_t jobs_done() const { return jobs_done_; }

  /// Jobs that were not done are lost, and so is the news of those that were.
  void crash() {
    reads_.clear();
    writes_.clear();
    news_.clear();
    timer_->stop();
  }

  void start() {
    queue.use_clocks([this] { return queue::Timeline::Reading{clock_.now(), clock_.uptime()}; });
  }

  /// The ledger of one lane.
  class View final : public Ledger {
   public:
    View(Disk& disk, std::string_view sink, Task on_results)
        : disk_(disk), sink_(sink), on_results_(std::move(on_results)) {}

    void load(PageRequest request, std::function<void(Page)> done) override {
      disk_.read([&queue = disk_.queue, sink = sink_, request,
                  done = lifetime_.bind(std::move(done))]() -> Task {
        return [done = done, page = queue::read_waiting(queue, sink, request)]() mutable {
          done(std::move(page));
        };
      });
    }

    void record(LedgerEntry entry, std::function<void(Recorded)> done) override {
      disk_.write([&queue = disk_.queue, sink = sink_, on_results = on_results_, entry,
                   done = lifetime_.bind(std::move(done))]() -> Task {
        return [on_results, done = done,
                recorded = queue::record_entry(queue, sink, entry)]() mutable {
          if (std::ranges::count(recorded.outcomes, Status::pending, &Outcome::status) > 0)
            on_results();
          done(std::move(recorded));
        };
      });
    }

   private:
    Disk& disk_;
    std::string_view sink_;
    Task on_results_;
    Lifetime lifetime_;
  };

 private:
  /// One for all runs, because making a file takes longer than a run.
  static queue::Queue& shared_queue() {
    static const TemporaryFolder folder;
    static const std::string path = folder.path() + "/queue.db";
    static queue::Queue shared(path, queue::Lock::try_take(path).value());
    return shared;
  }

  void submit(std::deque<Job>& jobs, Job job) {
    jobs.push_back(std::move(job));
    if (!timer_->active()) timer_->start(Millis(random_.below(slowest_)));
  }

  void step() {
    for (const Task& news : std::exchange(news_, {})) news();
    for (auto* jobs : {&reads_, &writes_}) {
      for (const Job& job : std::exchange(*jobs, {})) {
        news_.push_back(job());
        ++jobs_done_;
      }
    }
    queue.before_commit();
    if (!news_.empty()) timer_->start(Millis(1 + random_.below(slowest_)));
  }

  FakeClock& clock_;
  Random& random_;
  std::size_t slowest_;
  queue::Transaction transaction_{queue};
  std::deque<Job> reads_;
  std::deque<Job> writes_;
  std::vector<Task> news_;
  std::size_t jobs_done_ = 0;
  std::unique_ptr<Timer> timer_;
};

}  // namespace kite::test
