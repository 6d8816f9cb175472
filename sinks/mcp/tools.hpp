#pragma once

#include <list>
#include <memory>
#include <string>

#include "sinks/mcp/inbox.hpp"
#include "sinks/mcp/rpc.hpp"

namespace kite::mcp {

class Arguments;

/// Serves `tools/call`. What a model can put right is a result with `isError`, so that it sees it.
class Tools : Pinned {
 public:
  Tools(Loop& loop, Inbox& inbox);

  void call(const CallPtr& call);

  /// Answers the calls of `wait_for_events` that now have events.
  void wake();
  /// Answers all of them with what there is.
  void stop_waiting();
  std::size_t waiting() const;

 private:
  struct Wait {
    CallPtr call;
    Feed::Filter takes;
    std::size_t limit = 0;
    /// The client's, until the inbox is loaded and can check it.
    std::optional<Cursor> given;
    Position after = 0;
    bool counts_missed = false;
    std::int64_t missed = 0;
    bool is_restarted = false;
    bool is_looking = false;
    bool is_due = false;
    std::unique_ptr<Timer> timer;
  };
  using WaitPtr = std::shared_ptr<Wait>;

  void list_events(const CallPtr& call, const Arguments& arguments);
  void get_event(const CallPtr& call, const Arguments& arguments);
  void wait_for_events(const CallPtr& call, const Arguments& arguments);
  void ack_events(const CallPtr& call, const Arguments& arguments);

  Seq seq_of_id(const std::string& id) const;
  void look(const WaitPtr& wait);
  void answer(const Wait& wait, const std::vector<Position>& positions);

  Loop& loop_;
  Inbox& inbox_;
  std::list<WaitPtr> waits_;
};

/// Why `Inbox::read` found nothing.
std::string why_missing(const Inbox& inbox, Seq seq);

}  // namespace kite::mcp
