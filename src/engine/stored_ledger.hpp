#pragma once

#include "delivery/ledger.hpp"
#include "delivery/sink_store.hpp"
#include "engine/outcome.hpp"
#include "queue/storage.hpp"

/// One sink's share of the queue, for its lane and for the sink itself.
namespace kite {

/// `on_outcomes` hears of the events that each commit settles.
std::unique_ptr<Ledger> stored_ledger(queue::Storage& storage, std::string sink,
                                      OnOutcomes on_outcomes);

std::unique_ptr<SinkStore> sink_store(queue::Storage& storage, std::string sink);

}  // namespace kite
