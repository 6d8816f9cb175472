#pragma once

#include "delivery/ledger.hpp"
#include "engine/outcome.hpp"
#include "queue/storage.hpp"

namespace kite {

/// The ledger of `sink` in the queue. `on_outcomes` hears of the events that each commit settles.
std::unique_ptr<Ledger> stored_ledger(queue::Storage& storage, std::string sink,
                                      OnOutcomes on_outcomes);

}  // namespace kite
