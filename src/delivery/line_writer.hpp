#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "delivery/sink.hpp"
#include "io/worker.hpp"

namespace kite {

/// For sinks that write lines with blocking calls. Lines go to a thread in order, in groups, and a
/// line that could not be written takes all that are behind it back to the lane.
class LineWriter : Pinned {
 public:
  static constexpr std::size_t kWindow = 256;

  struct Result {
    /// How many of the lines, from the first, are written.
    std::size_t count = 0;
    /// The verdict for the rest.
    Verdict trouble = Verdict::delivered();
  };
  /// Runs on the thread, and must own all that it uses.
  using Write = std::function<Result(const std::vector<std::string>& lines)>;

  LineWriter(Loop& loop, Write write);

  void add(std::string line, Done done);

 private:
  void flush();

  Write write_;
  std::vector<std::string> lines_;
  std::vector<Done> waiting_;
  bool busy_ = false;
  std::unique_ptr<Timer> flush_timer_;
  Worker worker_;
};

}  // namespace kite
