#include "queue/retention.hpp"

#include <sys/statvfs.h>

#include <algorithm>
#include <limits>

#include "base/limits.hpp"

namespace kite::queue {
namespace {

constexpr std::uint64_t kMaxDiskReserveBytes = 32 * kMiB;

/// More than can be stored with their acknowledgements lost on the way.
constexpr std::int64_t kMaxEvictedRemembered = 10'000;

struct Settled {
  Instant at;
  Seq seq;

  bool operator<(const Settled& other) const {
    return at != other.at ? at < other.at : seq < other.seq;
  }
};

std::optional<Settled> oldest(Queue& queue, Status status) {
  Rows rows = queue.query(
      "SELECT settled_at, seq FROM events WHERE status = ? AND {indexed} ORDER BY settled_at, seq",
      status);
  if (!rows.next()) return std::nullopt;
  return Settled{rows.instant(0), rows.integer(1)};
}

std::optional<Settled> oldest_finished(Queue& queue) {
  const auto delivered = oldest(queue, Status::delivered);
  const auto filtered = oldest(queue, Status::filtered);
  if (delivered && filtered) return std::min(*delivered, *filtered);
  return delivered ? delivered : filtered;
}

std::int64_t page_bytes(Queue& queue, const char* count_pages) {
  return queue.integer(count_pages).value_or(0) * queue.integer("PRAGMA page_size").value_or(0);
}

std::optional<Digest> identity_of(Queue& queue, Seq seq) {
  Rows rows =
      queue.query("SELECT source, id, id_scope FROM events WHERE seq = ? AND is_valid", seq);
  if (!rows.next()) return std::nullopt;
  return Digest::of_identity(rows.view(0), rows.view(1), rows.view(2));
}

void remember_evicted(Queue& queue, Digest identity) {
  queue.digests().put(identity, {});
  queue.run("INSERT INTO evicted(high, low) VALUES(?, ?)", identity.high, identity.low);
  const std::int64_t too_old = queue.last_rowid() - kMaxEvictedRemembered;
  for (Rows rows = queue.query("SELECT high, low FROM evicted WHERE ordinal <= ?", too_old);
       rows.next();) {
    queue.digests().erase({rows.integer(0), rows.integer(1)});
  }
  queue.run("DELETE FROM evicted WHERE ordinal <= ?", too_old);
}

void remove_rows(Queue& queue, Seq seq) {
  queue.retire_seq(seq);
  queue.run("DELETE FROM payloads WHERE seq = ?", seq);
  queue.run("DELETE FROM enrichments WHERE seq = ?", seq);
  queue.run("DELETE FROM deliveries WHERE seq = ?", seq);
  queue.run("DELETE FROM history WHERE seq = ?", seq);
  queue.run("DELETE FROM feed WHERE seq = ?", seq);
  queue.run("DELETE FROM runs WHERE seq = ?", seq);
  queue.run("DELETE FROM results WHERE seq = ?", seq);
  queue.run("DELETE FROM approvals WHERE seq = ?", seq);
  queue.note_size_change(-queue.run("DELETE FROM events WHERE seq = ?", seq));
}

}  // namespace

void remove_event(Queue& queue, Seq seq) {
  if (const auto identity = identity_of(queue, seq)) queue.digests().erase(*identity);
  remove_rows(queue, seq);
}

bool remove_oldest_finished(Queue& queue) {
  const auto finished = oldest_finished(queue);
  if (!finished) return false;
  if (const auto identity = identity_of(queue, finished->seq)) remember_evicted(queue, *identity);
  remove_rows(queue, finished->seq);
  return true;
}

std::optional<Seq> remove_oldest_dead_letter(Queue& queue) {
  const auto dead = oldest(queue, Status::failed);
  if (!dead) return std::nullopt;
  remove_event(queue, dead->seq);
  return dead->seq;
}

Sweep sweep(Queue& queue, const Retention& retention, std::size_t max_count) {
  const Instant now = queue.steady_now();
  Sweep result;
  for (std::size_t count = 0; count < max_count; ++count) {
    const auto finished = oldest_finished(queue);
    const auto dead = oldest(queue, Status::failed);
    const Instant finished_due = (finished ? finished->at : now) + retention.finished;
    const Instant dead_due = (dead ? dead->at : now) + retention.dead_letters;
    if (finished && finished_due <= now) {
      remove_event(queue, finished->seq);
    } else if (finished && retention.max_size && queue.size() > *retention.max_size) {
      remove_oldest_finished(queue);
    } else if (dead && dead_due <= now) {
      remove_event(queue, dead->seq);
      result.removed_dead_letters.push_back(dead->seq);
    } else {
      result.next_in = std::min(finished_due, dead_due) - now;
      break;
    }
  }
  return result;
}

std::int64_t disk_room(Queue& queue) {
  struct statvfs disk {};
  // Some file systems give no size. A failed write then shows when they are full.
  if (statvfs(queue.path().c_str(), &disk) != 0 || disk.f_blocks == 0) {
    return std::numeric_limits<std::int64_t>::max();
  }
  const std::uint64_t reserve = std::min(kMaxDiskReserveBytes, disk.f_blocks * disk.f_frsize / 4);
  return static_cast<std::int64_t>(disk.f_bavail * disk.f_frsize) -
         static_cast<std::int64_t>(reserve) + page_bytes(queue, "PRAGMA freelist_count");
}

std::int64_t bytes_in_use(Queue& queue) {
  return page_bytes(queue, "PRAGMA page_count") - page_bytes(queue, "PRAGMA freelist_count");
}

}  // namespace kite::queue
