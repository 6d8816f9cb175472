#pragma once

#include <optional>
#include <string>
#include <vector>

#include "event/decision.hpp"
#include "queue/ledger.hpp"
#include "queue/queue.hpp"

/// Each sink's own state for each event.
namespace kite::queue {

/// Returns false if the event has one for that sink already.
bool add_delivery(Queue& queue, Seq seq, const Target& target, Instant now);

std::optional<Seq> first_waiting_for_hooks(Queue& queue);
/// Whatever holds it.
std::optional<Seq> first_waiting_for(Queue& queue, std::string_view sink);

/// What may go to `sink`, oldest first. It stops short of any event that still waits for hooks,
/// which is what keeps the order.
Page read_waiting(Queue& queue, std::string_view sink, const PageRequest& request);

/// These three are as `SinkStore` describes them.
std::vector<Record> read_delivered(Queue& queue, std::string_view sink, Seq before,
                                   std::size_t max_count, std::size_t max_bytes);
std::string read_progress(Queue& queue, std::string_view sink, Seq seq);
void save_progress(Queue& queue, std::string_view sink, Seq seq, std::string_view progress);

/// Why the sink is unavailable; empty once it is not.
void set_trouble(Queue& queue, std::string_view sink, std::string_view trouble);

std::optional<Status> stored_status(Queue& queue, Seq seq);
/// An event that is no longer stored counts as filtered.
Status status_of(Queue& queue, Seq seq);
/// Leaves out events that are gone.
std::vector<Outcome> statuses_of(Queue& queue, const std::vector<Seq>& seqs);

/// Gives a dead letter to its sinks again. Returns false if `seq` is not one.
bool revive(Queue& queue, Seq seq, const Event& event, Instant now);

/// Says who holds up the oldest waiting event: `sink "default" (no consumer is connected)`.
std::optional<std::string> slowest_consumer(Queue& queue);

}  // namespace kite::queue
