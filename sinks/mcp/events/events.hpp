#pragma once

#include "sinks/mcp/events/streams.hpp"
#include "sinks/mcp/events/webhooks.hpp"

namespace kite::mcp {

/// The extension `io.modelcontextprotocol/events`, over the journal, which must be loaded.
class Events : Pinned {
 public:
  Events(const Setting& setting, const SinkContext& context, Journal& journal);

  static bool names_an_event(std::string_view method);
  static bool serves(std::string_view method) {
    return method == "events/list" || names_an_event(method);
  }
  void serve(const CallPtr& call);

  /// The journal has grown.
  void wake();
  std::size_t streams() const { return streams_.size(); }
  std::size_t verifications() const { return webhooks_.verifications(); }
  void end_streams() { streams_.end_all(); }

 private:
  json::Object list(json::View params) const;
  void poll(const CallPtr& call, const Interest& interest) const;

  Clock& clock_;
  Journal& journal_;
  Streams streams_;
  Webhooks webhooks_;
};

}  // namespace kite::mcp
