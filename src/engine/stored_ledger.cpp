#include "engine/stored_ledger.hpp"

#include "queue/deliveries.hpp"

namespace kite {
namespace {

class StoredLedger final : public Ledger {
 public:
  StoredLedger(queue::Storage& storage, std::string sink, OnOutcomes on_outcomes)
      : storage_(storage), sink_(std::move(sink)), on_outcomes_(std::move(on_outcomes)) {}

  void load(PageRequest request, std::function<void(Page)> done) override {
    storage_.read([sink = sink_, request](
                      queue::Queue& queue) { return queue::read_waiting(queue, sink, request); },
                  lifetime_.bind(std::move(done)));
  }

  void record(std::vector<DeliveryUpdate> updates, std::string trouble, Task done) override {
    storage_.write(
        [sink = sink_, updates = std::move(updates),
         trouble = std::move(trouble)](queue::Queue& queue) {
          std::vector<Outcome> settled;
          for (const DeliveryUpdate& update : updates) {
            const Status status = queue::apply_update(queue, sink, update);
            if (is_settled(status)) settled.push_back({update.seq, status});
          }
          queue::set_trouble(queue, sink, trouble);
          return settled;
        },
        [on_outcomes = on_outcomes_,
         done = lifetime_.bind(std::move(done))](const std::vector<Outcome>& settled) mutable {
          on_outcomes(settled);
          done();
        });
  }

 private:
  queue::Storage& storage_;
  std::string sink_;
  OnOutcomes on_outcomes_;
  Lifetime lifetime_;
};

}  // namespace

std::unique_ptr<Ledger> stored_ledger(queue::Storage& storage, std::string sink,
                                      OnOutcomes on_outcomes) {
  return std::make_unique<StoredLedger>(storage, std::move(sink), std::move(on_outcomes));
}

}  // namespace kite
