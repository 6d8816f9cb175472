#pragma once

#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "delivery/lane.hpp"
#include "engine/manifest.hpp"
#include "event/record.hpp"
#include "queue/feed.hpp"
#include "queue/storage.hpp"

namespace kite {

/// A lane for each sink of a manifest.
class Lanes : Pinned {
 public:
  Lanes(Loop& loop, queue::Storage& storage, const SourceContext& intake, OnOutcomes on_outcomes,
        Lane::Listener listener);

  /// Opens those of the manifest's sinks that are not open. If one cannot be, it opens the
  /// others, and then throws that Error.
  void open_missing(const Manifest& manifest);
  /// The lanes that the manifest does not have, exactly as they are.
  std::vector<Lane*> outside(const Manifest& manifest);
  void close_outside(const Manifest& manifest);

  std::vector<Lane*> all() const;
  /// Null if there is none.
  Lane* named(std::string_view name) const;
  /// How many unsettled events keep the sinks busy, without many of them only waiting.
  std::size_t capacity() const;

 private:
  struct Entry {
    Fingerprint fingerprint;
    std::unique_ptr<SinkStore> store;
    std::unique_ptr<Feed> feed;
    std::unique_ptr<Lane> lane;
  };

  void open(const NamedSetting& sink, SecretFiles& secrets);

  Loop& loop_;
  queue::Storage& storage_;
  const SourceContext& intake_;
  bool has_started_ = false;
  OnOutcomes on_outcomes_;
  Lane::Listener listener_;
  LaneContext context_;
  std::list<Entry> entries_;
  std::map<std::string_view, Lane*> by_name_;
};

}  // namespace kite
