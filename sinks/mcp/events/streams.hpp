#pragma once

#include <list>
#include <memory>

#include "sinks/mcp/events/interest.hpp"

namespace kite::mcp {

/// Push delivery: the open `events/stream` requests. Each reads the journal as fast as its client
/// does, so nothing piles up for a slow one.
class Streams : Pinned {
 public:
  static constexpr std::size_t kMax = 256;

  Streams(Clock& clock, Journal& journal);
  ~Streams();

  void open(const CallPtr& call, Interest interest);
  /// The journal has grown.
  void wake();
  void end_all();
  std::size_t size() const;

 private:
  class Stream;

  void forget_closed();

  Clock& clock_;
  Journal& journal_;
  std::list<Stream> streams_;
};

}  // namespace kite::mcp
