#pragma once

#include <memory>
#include <optional>
#include <string>

#include "pipeline/pipeline.hpp"
#include "queue/appender.hpp"
#include "sources/source.hpp"

namespace kite {

/// An arrival, and all that can be worked out about it without the queue. Under load another thread
/// does that, while the storage thread waits for the disk.
struct Incoming {
  explicit Incoming(Arrival arrived)
      : arrival(std::move(arrived)),
        size((arrival.event ? arrival.event->bytes() : arrival.bytes).size()) {}

  /// Does nothing if it was last prepared with the same pipeline.
  void prepare(const std::shared_ptr<const Pipeline>& pipeline);

  /// A valid event takes its `bytes`; an invalid one gets a `fault`.
  Arrival arrival;
  std::size_t size;
  std::shared_ptr<const Pipeline> prepared_with;

  // The rest is for a valid event.
  EventPtr event;
  queue::Appender::Entry entry;
  /// As far as it goes without hooks. Dedup is still to be applied.
  std::optional<Passage> passage;
  Pipeline::Halt halt = Pipeline::Halt::finished;
};

}  // namespace kite
