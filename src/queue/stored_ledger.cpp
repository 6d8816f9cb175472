#include "queue/stored_ledger.hpp"

#include "base/limits.hpp"
#include "queue/deliveries.hpp"
#include "queue/events.hpp"
#include "queue/ledger_entry.hpp"
#include "queue/payloads.hpp"
#include "queue/runs.hpp"

namespace kite::queue {
namespace {

class StoredLedger final : public Ledger {
 public:
  StoredLedger(Storage& storage, std::string sink, OnOutcomes on_outcomes)
      : storage_(storage), sink_(std::move(sink)), on_outcomes_(std::move(on_outcomes)) {}

  void load(PageRequest request, std::function<void(Page)> done) override {
    storage_.read(
        [sink = sink_, request](Queue& queue) {
          const Transaction snapshot(queue, Database::Access::read);
          return read_waiting(queue, sink, request);
        },
        lifetime_.bind(std::move(done)));
  }

  void record(LedgerEntry entry, std::function<void(Recorded)> done) override {
    const bool is_unhurried = entry.is_unhurried;
    auto job = [sink = sink_, entry = std::move(entry)](Queue& queue) {
      return record_entry(queue, sink, entry);
    };
    auto report = [on_outcomes = on_outcomes_,
                   done = lifetime_.bind(std::move(done))](Recorded recorded) mutable {
      on_outcomes(recorded.outcomes);
      done(std::move(recorded));
    };
    is_unhurried ? storage_.write_unhurried(std::move(job), std::move(report))
                 : storage_.write(std::move(job), std::move(report));
  }

 private:
  Storage& storage_;
  std::string sink_;
  OnOutcomes on_outcomes_;
  Lifetime lifetime_;
};

class StoredSinkStore final : public SinkStore {
 public:
  StoredSinkStore(Storage& storage, std::string sink) : storage_(storage), sink_(std::move(sink)) {}

  void read_delivered(Seq before, std::size_t max_count,
                      std::function<void(std::vector<Record>)> done) override {
    storage_.report(
        [sink = sink_, before, max_count](Queue& queue) {
          return queue::read_delivered(queue, sink, before, max_count, kPageBytes);
        },
        lifetime_.bind(std::move(done)));
  }

  void read(Seq seq, std::function<void(std::optional<Record>)> done) override {
    storage_.read(
        [seq](Queue& queue) {
          Record record = read_record(queue, seq);
          return record.event ? std::optional(std::move(record)) : std::nullopt;
        },
        lifetime_.bind(std::move(done)));
  }

  void add_history(Seq seq, std::string text) override {
    storage_.write(
        [seq, text = fmt::format("sink {}: {}", sink_, text)](Queue& queue) {
          queue::add_history(queue, seq, wall_time(), text);
          return true;
        },
        [](bool) {});
  }

  void read_session(std::string key, std::function<void(std::string)> done) override {
    // As a write, so that it sees a save that is still on its way.
    storage_.write([sink = sink_, key = std::move(key)](
                       Queue& queue) { return queue::read_session(queue, sink, key); },
                   lifetime_.bind(std::move(done)));
  }

  void save_session(std::string key, std::string value, Task done) override {
    storage_.write(
        [sink = sink_, key = std::move(key), value = std::move(value)](Queue& queue) {
          queue::save_session(queue, sink, key, value);
          return true;
        },
        lifetime_.bind([done = std::move(done)](bool) { done(); }));
  }

  void read_progress(Seq seq, std::function<void(std::string)> done) override {
    // As a write, so that it sees a save that is still on its way.
    storage_.write(
        [sink = sink_, seq](Queue& queue) { return queue::read_progress(queue, sink, seq); },
        lifetime_.bind(std::move(done)));
  }

  void save_progress(Seq seq, std::string progress, Task done) override {
    storage_.write(
        [sink = sink_, seq, progress = std::move(progress)](Queue& queue) {
          queue::save_progress(queue, sink, seq, progress);
          return true;
        },
        lifetime_.bind([done = std::move(done)](bool) { done(); }));
  }

 private:
  static constexpr std::size_t kPageBytes = 2 * kMiB;

  Storage& storage_;
  std::string sink_;
  Lifetime lifetime_;
};

}  // namespace

std::unique_ptr<SinkStore> stored_sink_store(Storage& storage, std::string sink) {
  return std::make_unique<StoredSinkStore>(storage, std::move(sink));
}

std::unique_ptr<Ledger> stored_ledger(Storage& storage, std::string sink, OnOutcomes on_outcomes) {
  return std::make_unique<StoredLedger>(storage, std::move(sink), std::move(on_outcomes));
}

}  // namespace kite::queue
