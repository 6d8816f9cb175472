#pragma once

#include <map>
#include <string>
#include <vector>

#include "queue/records.hpp"
#include "queue/sinks.hpp"
#include "queue/storage.hpp"

namespace kite {

/// Keeps the queue's list of sinks the same as the manifest's. What waits for a sink that is gone
/// becomes dead letters, a page for each commit, so that intake goes on meanwhile.
class SinkList : Pinned {
 public:
  struct Listener {
    /// Events that were parked under another type of sink wait as usual again.
    Task on_released;
    /// After each page, with the events that now wait for no sink.
    std::function<void(const std::vector<Seq>&)> on_page;
  };

  SinkList(queue::Storage& storage, queue::Records& records, Listener listener)
      : storage_(storage), records_(records), listener_(std::move(listener)) {}
  ~SinkList() { report(); }

  void set(const std::vector<queue::SinkEntry>& sinks);
  bool idle() const { return changes_under_way_ == 0 && !is_burying_; }

 private:
  void bury_page();
  void report();

  queue::Storage& storage_;
  queue::Records& records_;
  Listener listener_;
  std::size_t changes_under_way_ = 0;
  bool is_burying_ = false;
  /// By sink, since the last report.
  std::map<std::string, std::size_t> dead_letters_;
};

}  // namespace kite
