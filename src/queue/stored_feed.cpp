#include "queue/stored_feed.hpp"

#include "base/limits.hpp"
#include "queue/payloads.hpp"
#include "queue/readers.hpp"

namespace kite::queue {
namespace {

constexpr std::size_t kMaxPageEvents = 256;
constexpr std::size_t kMaxPassedOver = 10'000;
constexpr std::size_t kMaxSearchedBytes = 4 * kMiB;
constexpr std::size_t kMaxFoundBytes = 512 * kKiB;

/// It is a time where it can be, so that it also rises when the relay gets a new queue.
std::int64_t next_replay(Queue& queue, const std::string& sink, Seq seq, Instant now) {
  Rows rows = queue.query(
      "SELECT max(max(replay) + 1, ?) FROM feed INDEXED BY feed_by_seq WHERE seq = ? AND sink = ?",
      now, seq, sink);
  return rows.next() && !rows.is_null(0) ? rows.integer(0) : 0;
}

std::vector<Publication> publish_all(Queue& queue, const std::string& sink,
                                     const std::vector<Seq>& seqs, Instant now) {
  Position last = last_position(queue, sink);
  std::vector<Publication> publications;
  publications.reserve(seqs.size());
  for (const Seq seq : seqs) {
    // The delivery's progress is the mark, because a replay clears it and a crash does not.
    const bool is_new = queue.run(
                            "UPDATE deliveries SET progress = 'published' WHERE seq = ? AND sink = "
                            "? AND progress IS NULL",
                            seq, sink) > 0;
    Publication& made = publications.emplace_back();
    if (!is_new) continue;
    made = {++last, next_replay(queue, sink, seq, now)};
    queue.run("INSERT INTO feed VALUES(?, ?, ?, ?, ?)", sink, last, seq, now, made.replay);
  }
  set_last_position(queue, sink, last);
  return publications;
}

std::vector<Published> read_page(Queue& queue, Rows rows, std::size_t max_count,
                                 std::size_t max_bytes, const Feed::Filter& takes = nullptr) {
  std::vector<Published> page;
  for (std::size_t bytes = 0, passed_over = 0; page.size() < max_count && bytes < max_bytes &&
                                               passed_over < kMaxPassedOver && rows.next();) {
    Record record = read_record(queue, rows.integer(1));
    if (!record.event) continue;
    if (takes && !takes(record)) {
      ++passed_over;
      continue;
    }
    bytes += record.bytes();
    page.push_back({{rows.integer(0), rows.integer(2)}, std::move(record)});
  }
  return page;
}

Feed::Found search_feed(Queue& queue, const std::string& sink, const Feed::Search& search) {
  const Position last = last_position(queue, sink);
  const Position first = queue
                             .integer(
                                 "SELECT position FROM feed WHERE sink = ? AND position > ? AND at "
                                 ">= ? ORDER BY position",
                                 sink, search.after, search.since.value_or(Instant()))
                             .value_or(last + 1);
  Feed::Found found{.after = first - 1, .reached = first - 1, .last = last};
  Rows rows = queue.query(
      "SELECT position, seq, replay FROM feed WHERE sink = ? AND position >= ? ORDER BY position",
      sink, first);
  for (std::size_t read = 0, kept = 0; found.events.size() < search.max_count &&
                                       read < kMaxSearchedBytes && kept < kMaxFoundBytes &&
                                       rows.next() && rows.integer(0) == found.reached + 1;) {
    Record record = read_record(queue, rows.integer(1));
    // A damaged event is a gap too.
    if (!record.event && found.reached > found.after) break;
    ++found.reached;
    if (!record.event) found.after = found.reached;
    read += record.bytes();
    if (!record.event || (search.takes && !search.takes(record))) continue;
    kept += record.bytes();
    found.events.push_back({{found.reached, rows.integer(2)}, std::move(record)});
  }
  return found;
}

class StoredFeed final : public Feed {
 public:
  StoredFeed(Storage& storage, std::string sink) : storage_(storage), sink_(std::move(sink)) {}

  void publish(std::vector<Seq> seqs, std::function<void(std::vector<Publication>)> done) override {
    storage_.write([sink = sink_, seqs = std::move(seqs)](
                       Queue& queue) { return publish_all(queue, sink, seqs, wall_time()); },
                   lifetime_.bind(std::move(done)));
  }

  void read_after(Position after, std::size_t max_bytes,
                  std::function<void(std::vector<Published>)> done) override {
    storage_.read(
        [sink = sink_, after, max_bytes](Queue& queue) {
          return read_page(queue,
                           queue.query("SELECT position, seq, replay FROM feed WHERE sink = ? AND "
                                       "position > ? ORDER BY position",
                                       sink, after),
                           kMaxPageEvents, max_bytes);
        },
        lifetime_.bind(std::move(done)));
  }

  void search(Search search, std::function<void(Found)> done) override {
    storage_.report([sink = sink_, search = std::move(search)](
                        Queue& queue) { return search_feed(queue, sink, search); },
                    lifetime_.bind(std::move(done)));
  }

  void read_newest(std::size_t max_count, std::size_t max_bytes, Filter takes,
                   std::function<void(std::vector<Published>)> done) override {
    storage_.report(
        [sink = sink_, max_count, max_bytes, takes = std::move(takes)](Queue& queue) {
          return read_page(
              queue,
              queue.query(
                  "SELECT position, seq, replay FROM feed WHERE sink = ? ORDER BY position DESC",
                  sink),
              max_count, max_bytes, takes);
        },
        lifetime_.bind(std::move(done)));
  }

  void count_since(Instant time, std::function<void(std::int64_t)> done) override {
    storage_.report(
        [sink = sink_, time](Queue& queue) {
          return queue.integer("SELECT count(*) FROM feed WHERE sink = ? AND at >= ?", sink, time)
              .value_or(0);
        },
        lifetime_.bind(std::move(done)));
  }

  void join(std::optional<std::string> reader, std::string key, bool from_oldest,
            std::function<void(Joined)> done) override {
    storage_.write(
        [sink = sink_, reader = std::move(reader), key = std::move(key), from_oldest](
            Queue& queue) { return join_feed(queue, sink, reader, key, from_oldest, wall_time()); },
        lifetime_.bind(std::move(done)));
  }

  void save_readers(std::map<std::string, Reader> readers, Task done) override {
    storage_.write(
        [sink = sink_, readers = std::move(readers)](Queue& queue) {
          for (const auto& [name, reader] : readers) save_reader(queue, sink, reader, wall_time());
          return true;
        },
        lifetime_.bind([done = std::move(done)](bool) { done(); }));
  }

  void disconnect_readers() override {
    storage_.write(
        [](Queue& queue) {
          return queue.run("UPDATE cursors SET is_connected = 0 WHERE is_connected");
        },
        [](std::int64_t) {});
  }

  void list_readers(std::optional<std::string> name,
                    std::function<void(std::vector<Reader>)> done) override {
    storage_.report(
        [name = std::move(name)](Queue& queue) { return queue::list_readers(queue, name); },
        lifetime_.bind(std::move(done)));
  }

  void change_reader(ReaderChange change, std::function<void(std::int64_t)> done) override {
    storage_.write(
        [sink = sink_, change = std::move(change)](Queue& queue) {
          return queue::change_reader(queue, sink, change, wall_time());
        },
        lifetime_.bind(std::move(done)));
  }

 private:
  Storage& storage_;
  std::string sink_;
  Lifetime lifetime_;
};

}  // namespace

std::unique_ptr<Feed> stored_feed(Storage& storage, std::string sink) {
  return std::make_unique<StoredFeed>(storage, std::move(sink));
}

}  // namespace kite::queue
