#pragma once

#include <functional>
#include <string>

#include "engine/live_report.hpp"
#include "queue/changes.hpp"
#include "queue/report.hpp"
#include "queue/scan.hpp"

namespace kite::ops {

/// The queue that an operation works on, and the way to its one writer. Every call blocks.
class Context : Pinned {
 public:
  explicit Context(std::string queue_path) : path_(std::move(queue_path)) {}
  virtual ~Context() = default;

  const std::string& path() const { return path_; }

  /// Calls `job` with one state of the queue, on a read connection.
  template <typename Job>
  auto read(Job job) const {
    queue::Queue queue(path_);
    const queue::Transaction snapshot(queue, queue::Database::Access::read);
    return job(queue);
  }

  Seq last_seq() const {
    return read([](queue::Queue& queue) { return queue.last_seq(); });
  }

  /// Calls `is_done` now and after each new commit. Returns false if it never said yes in time.
  bool follow(Millis patience, const std::function<bool()>& is_done) const;

  /// Calls `visit` for the selected events of `span`, until it returns false.
  void scan(const queue::Selection& selection, queue::Span& span,
            const std::function<bool(queue::Queue&, Seq)>& visit) const;

  /// Calls `visit` with the seqs of the selected events, oldest first and a page at a time, until
  /// it returns false.
  void for_each_page(const queue::Selection& selection, std::size_t page_size,
                     const std::function<bool(const std::vector<Seq>&)>& visit) const;

  /// Whether a kite listens on the queue's control socket.
  bool is_being_run() const;

  /// Returns once the change is synced.
  virtual queue::Changed apply(const queue::Change& change) = 0;
  /// JSON from the running kite, or empty if none runs.
  virtual std::string live(LiveReport report) = 0;

  /// Hears how far a long operation has come. It may be empty.
  std::function<void(std::size_t done, std::int64_t total)> on_progress;
  /// The manifest that a person has named, in place of the one that the queue last ran with.
  std::optional<std::string> manifest_path;

 private:
  /// Nobody waits for the result any more. That ends a wait, but never a change.
  virtual bool is_abandoned() const { return false; }

  std::string path_;
};

/// For a process other than the running kite. A change goes through that kite's control socket,
/// or straight to the queue if none runs.
class OutsideContext final : public Context {
 public:
  using Context::Context;

  queue::Changed apply(const queue::Change& change) override;
  std::string live(LiveReport report) override;
  /// Whether the last change went through a running kite.
  bool kite_is_running() const { return kite_is_running_; }

 private:
  bool kite_is_running_ = false;
};

}  // namespace kite::ops
