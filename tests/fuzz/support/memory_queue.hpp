#pragma once

#include <algorithm>
#include <deque>
#include <vector>

#include "io/loop.hpp"
#include "queue/feed.hpp"
#include "queue/sink_store.hpp"

namespace kite::test {

/// Their seqs are 1, 2 and 3, and so are their positions in the feed.
inline const std::vector<Record>& sample_records() {
  static const std::vector<Record> records{
      {.seq = 1, .event = parse_event(R"({"specversion":"1.0","id":"a","source":"github",
        "type":"com.github.push","kitesummary":"pushed","data":{"ref":"refs/heads/main",
        "sender":{"login":"bot"},"commits":[{"id":"c1","modified":["src/auth/key.c"]}]}})")},
      {.seq = 2,
       .event = parse_event(R"({"specversion":"1.0","id":"b","source":"stripe",
        "type":"com.stripe.charge.failed","data":{"amount":1e5,"note":"caf\u00e9 \ud800"}})"),
       .importance = Importance::high,
       .enrichment = R"({"risk":7})"},
      {.seq = 3, .event = parse_event(R"({"specversion":"1.0","id":"b","source":"cron",
        "type":"tick","data_base64":"AAEC"})")}};
  return records;
}

/// A queue that holds the sample records. Like the real one it reports back later: in `work`.
class MemoryQueue final : public SinkStore, public Feed {
 public:
  /// The furthest cursor that it was asked to save.
  Position saved_cursor = 0;

  void work() {
    for (; !jobs_.empty(); jobs_.pop_front()) jobs_.front()();
  }

  void read_delivered(Seq before, std::size_t max_count,
                      std::function<void(std::vector<Record>)> done) override {
    std::vector<Record> page;
    for (Seq seq = std::min(before - 1, last()); seq > 0 && page.size() < max_count; --seq) {
      page.push_back(record(seq));
    }
    later(std::move(done), page);
  }
  void read(Seq seq, std::function<void(std::optional<Record>)> done) override {
    later(std::move(done), record(seq));
  }
  void read_session(std::string /*key*/, std::function<void(std::string)> /*done*/) override {}
  void save_session(std::string /*key*/, std::string /*value*/,
                    std::function<void()> /*done*/) override {}
  void read_progress(Seq /*seq*/, std::function<void(std::string)> done) override {
    later(std::move(done), std::string());
  }
  void read_after(Position after, std::size_t /*max_bytes*/,
                  std::function<void(std::vector<Published>)> done) override {
    std::vector<Published> page;
    while (++after <= last()) page.push_back({{after}, record(after)});
    later(std::move(done), page);
  }
  void search(Search search, std::function<void(Found)> done) override {
    Found found{.after = search.after, .reached = search.after, .last = last()};
    while (found.reached < last() && found.events.size() < search.max_count) {
      const Record& next = record(++found.reached);
      if (!search.takes || search.takes(next)) found.events.push_back({{next.seq}, next});
    }
    later(std::move(done), found);
  }
  void publish(std::vector<Seq> seqs, std::function<void(std::vector<Publication>)> done) override {
    later(std::move(done), std::vector<Publication>(seqs.size()));
  }
  void join(std::optional<std::string> /*reader*/, std::string /*key*/, bool /*from_oldest*/,
            std::function<void(Joined)> done) override {
    later(std::move(done), Joined{0, last()});
  }
  void disconnect_readers() override {}
  void save_readers(std::map<std::string, Reader> readers, std::function<void()> done) override {
    for (const auto& [name, reader] : readers)
      saved_cursor = std::max(saved_cursor, reader.position);
    jobs_.push_back(std::move(done));
  }

  void save_progress(Seq, std::string, std::function<void()>) override { unexpected(); }
  void add_history(Seq, std::string) override { unexpected(); }
  void read_newest(std::size_t, std::size_t, Filter,
                   std::function<void(std::vector<Published>)>) override {
    unexpected();
  }
  void list_readers(std::optional<std::string>, std::function<void(std::vector<Reader>)>) override {
    unexpected();
  }
  void change_reader(ReaderChange, std::function<void(std::int64_t)>) override { unexpected(); }
  void count_since(Instant, std::function<void(std::int64_t)>) override { unexpected(); }

 private:
  static Seq last() { return sample_records().back().seq; }
  static const Record& record(Seq seq) {
    return sample_records().at(static_cast<std::size_t>(seq - 1));
  }
  static void unexpected() { throw std::logic_error("no target should make this call"); }

  template <typename Callback, typename Result>
  void later(Callback done, Result result) {
    jobs_.emplace_back([done = std::move(done), result = std::move(result)] { done(result); });
  }

  std::deque<Task> jobs_;
};

}  // namespace kite::test
