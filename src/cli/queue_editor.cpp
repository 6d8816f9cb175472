#include "cli/queue_editor.hpp"

#include "base/files.hpp"
#include "base/text.hpp"
#include "engine/control.hpp"

namespace kite::cli {
namespace {

constexpr Millis kChangePatience{60'000};
constexpr Millis kLockPatience{500};
/// A kite that is starting or stopping has the lock but no socket, for a moment.
constexpr int kMaxTries = 20;

/// One line on stderr, rewritten in place, once the work has taken a noticeable time.
class Progress : Pinned {
 public:
  Progress(std::string_view verb, std::int64_t total) : verb_(verb), total_(total) {}
  ~Progress() {
    if (is_shown_) write_all(STDERR_FILENO, "\r\x1b[K");
  }

  void add(std::size_t count) {
    done_ += count;
    const auto now = std::chrono::steady_clock::now();
    if (!is_terminal_ || now - shown_at_ < Millis(200)) return;
    shown_at_ = now;
    is_shown_ = true;
    write_all(STDERR_FILENO, fmt::format("\r{} {} of {}\x1b[K", verb_, done_, total_));
  }

 private:
  std::string_view verb_;
  std::int64_t total_;
  std::size_t done_ = 0;
  bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  bool is_shown_ = false;
  std::chrono::steady_clock::time_point shown_at_ = std::chrono::steady_clock::now();
};

}  // namespace

queue::Changed QueueEditor::apply(const queue::Change& change) {
  for (int tries = 0; tries < kMaxTries; ++tries) {
    const auto answer =
        ask_running_kite(queue::control_socket_path(path_), change.to_json(), kChangePatience);
    kite_is_running_ = answer.has_value();
    if (answer) return queue::Changed::from_json(json::View(*answer));
    // Taken for one page at a time, so that a kite can start in between.
    if (auto lock = queue::Lock::try_take(path_, kLockPatience)) {
      queue::Queue queue(path_, std::move(*lock));
      queue::Transaction transaction(queue);
      queue::Changed changed = queue::apply(queue, change, wall_time());
      transaction.commit();
      return changed;
    }
  }
  throw Error("a kite is running on {}, and cannot be reached at {}; stop it first", path_,
              queue::control_socket_path(path_));
}

void QueueEditor::for_each_page(const queue::Selection& selection, std::size_t page_size,
                                std::string_view verb,
                                const std::function<bool(const std::vector<Seq>&)>& visit) const {
  // Events that arrive or fail from now on are left for another time.
  const queue::Extent extent =
      read([&](queue::Queue& queue) { return queue::measure(queue, selection); });
  Progress progress(verb, extent.count);
  for (Seq after = 0;;) {
    const auto seqs = read([&](queue::Queue& queue) {
      return queue::select_seqs(queue, selection, after, extent.last, page_size);
    });
    if (seqs.empty() || !visit(seqs)) return;
    progress.add(seqs.size());
    after = seqs.back();
  }
}

std::optional<std::string> QueueEditor::sink_named_by(const Arguments& arguments,
                                                      const std::string& flag,
                                                      bool may_be_removed) const {
  auto name = arguments.text(flag);
  if (!name) return name;
  const auto known =
      read([&](queue::Queue& queue) { return queue::sink_names(queue, may_be_removed); });
  if (is_one_of(*name, known)) return name;
  throw UsageError("{}: this queue has no sink named \"{}\"; it has {}", flag, *name,
                   join(known, ", "));
}

}  // namespace kite::cli
