#pragma once

#include <string_view>

#include "event/decision.hpp"
#include "event/facts.hpp"
#include "queue/bulk_insert.hpp"
#include "queue/queue.hpp"

namespace kite::queue {

/// Adds new events to the queue. Queries may not see them before `flush`, which must come before
/// the commit. `find_same` and `Queue::size` see them at once.
class Appender {
 public:
  /// What is stored of an event beside its own attributes. Any thread may work it out.
  struct Entry {
    Entry() = default;
    explicit Entry(Facts& facts);

    Digest identity;
    std::string compressed;
    std::string id_scope;
    /// For search.
    std::string hook;
    std::string actor;
    std::string long_type;
  };

  explicit Appender(Queue& queue);

  /// The seq that the next event must have.
  Seq next_seq() { return queue_.last_seq() + 1; }

  /// For an event whose way through the pipeline is over.
  Status add_concluded(const Decision& decision, const Entry& entry);
  /// For an event that waits for hooks.
  void add_pending(const Record& record, const Entry& entry);
  /// Stores bytes that are no event, as a dead letter.
  Seq add_invalid(std::string_view bytes, std::string_view reason, std::string_view origin,
                  Instant now);

  void flush();

 private:
  struct Row;

  Row begin_row(const Record& record, const Entry& entry);
  void add(const Row& row, const Entry& entry);

  Queue& queue_;
  BulkInsert payloads_;
  BulkInsert events_;
  BulkInsert deliveries_;
};

}  // namespace kite::queue
