#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "io/loop.hpp"
#include "queue/feed.hpp"

namespace kite {

/// Puts events into a feed, in order, and many with one commit.
class Publisher : Pinned {
 public:
  /// `on_published` follows each commit, after its events' own callbacks.
  Publisher(Clock& clock, Feed& feed, Task on_published);

  void publish(Seq seq, std::function<void(Publication)> done);
  bool is_idle() const { return !is_publishing_ && seqs_.empty(); }

 private:
  void publish_waiting();

  Feed& feed_;
  Task on_published_;
  std::vector<Seq> seqs_;
  std::vector<std::function<void(Publication)>> callbacks_;
  bool is_publishing_ = false;
  std::unique_ptr<Timer> timer_;
};

}  // namespace kite
