#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/pinned.hpp"

namespace kite::queue {

class Queue;
class Storage;

/// Small texts that are kept in the queue and also in memory, so that they can be read without a
/// wait: before the first request is answered, and across a reload.
class Records : Pinned {
 public:
  using Map = std::map<std::string, std::string>;

  static Map read_all(Queue& queue);
  /// How the names of a sink's own records start. They go when the sink does.
  static std::string prefix_of(std::string_view sink);

  /// The values of those whose names start with `prefix`.
  static std::vector<std::string> under(const Map& all, const std::string& prefix);

  Records(Storage& storage, Map stored)
      : storage_(storage), shared_(std::make_shared<Shared>(std::move(stored))) {}

  std::vector<std::string> under(const std::string& prefix) const {
    return under(shared_->all, prefix);
  }
  /// An empty value removes it. It counts at once, and `done` follows the synced commit.
  void save(const std::string& name, std::string value, std::function<void()> done);
  void erase_those_of_other_sinks(const std::vector<std::string>& sinks);

 private:
  struct Shared {
    explicit Shared(Map stored) : all(std::move(stored)) {}

    /// Between the loop, which alone changes it, and the storage thread.
    std::mutex mutex;
    Map all;
  };

  Storage& storage_;
  std::shared_ptr<Shared> shared_;
};

}  // namespace kite::queue
