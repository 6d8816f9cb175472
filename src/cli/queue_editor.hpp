#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "cli/command.hpp"
#include "queue/changes.hpp"
#include "queue/report.hpp"

namespace kite::cli {

/// Changes a queue: through the kite that runs on it, or else by itself.
class QueueEditor {
 public:
  explicit QueueEditor(std::string path) : path_(std::move(path)) {}

  queue::Changed apply(const queue::Change& change);
  /// Whether the last change went through a running kite.
  bool kite_is_running() const { return kite_is_running_; }

  /// These open the queue only for the call: closing any descriptor of the file would drop the
  /// locks of another connection in this process.
  template <typename Read>
  auto read(Read read) const {
    queue::Queue queue(path_);
    return read(queue);
  }

  /// Calls `visit` with the seqs of the selected events, oldest first and a page at a time, until
  /// it returns false. Shows progress on a terminal.
  void for_each_page(const queue::Selection& selection, std::size_t page_size,
                     std::string_view verb,
                     const std::function<bool(const std::vector<Seq>&)>& visit) const;

  /// The flag's value. Throws a UsageError if the queue knows no such sink.
  std::optional<std::string> sink_named_by(const Arguments& arguments, const std::string& flag,
                                           bool may_be_removed) const;

 private:
  std::string path_;
  bool kite_is_running_ = false;
};

/// Events that one request to a running kite is about.
inline constexpr std::size_t kChangePageEvents = 500;

}  // namespace kite::cli
