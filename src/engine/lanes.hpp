#pragma once

#include <list>
#include <memory>
#include <string>
#include <vector>

#include "delivery/lane.hpp"
#include "engine/manifest.hpp"
#include "engine/outcome.hpp"
#include "queue/storage.hpp"

namespace kite {

/// A lane for each sink of a manifest.
class Lanes : Pinned {
 public:
  Lanes(Loop& loop, queue::Storage& storage, OnOutcomes on_outcomes, Lane::Listener listener);

  /// Opens those of the manifest's sinks that are not open. Throws an Error if one cannot be.
  void open_missing(const Manifest& manifest);
  /// The lanes that the manifest does not have, exactly as they are.
  std::vector<Lane*> outside(const Manifest& manifest);
  void close_outside(const Manifest& manifest);
  void close(const Lane& lane);

  std::vector<Lane*> all() const;

 private:
  struct Entry {
    std::string fingerprint;
    std::unique_ptr<SinkStore> store;
    std::unique_ptr<Lane> lane;
  };

  Loop& loop_;
  queue::Storage& storage_;
  OnOutcomes on_outcomes_;
  Lane::Listener listener_;
  std::list<Entry> entries_;
};

}  // namespace kite
