#pragma once

#include <list>
#include <memory>
#include <vector>

#include "sinks/mcp/catalog.hpp"
#include "sinks/mcp/events/events.hpp"
#include "sinks/mcp/notifier.hpp"
#include "sinks/mcp/tools.hpp"

namespace kite::mcp {

Features features_of(const Setting& sink);

/// The protocol, whatever carries it.
class Server : Pinned {
 public:
  Server(const Setting& setting, const SinkContext& context);

  Inbox& inbox() { return inbox_; }
  const Inbox& inbox() const { return inbox_; }

  /// It lasts as long as the caller keeps it.
  SessionPtr open_session(Push push);
  /// A client that could not take notifications can again.
  void catch_up() { notifier_.schedule(); }

  /// Returns the calls that it started, for the caller to cancel if the client leaves.
  std::vector<CallPtr> receive(const SessionPtr& session, Message message, Outlet outlet);

  /// How many calls are being worked on, as opposed to waiting for events or a callback.
  std::size_t working() const;
  /// Answers the calls that wait for events.
  void stop_waiting();

 private:
  struct OpenCall {
    SessionPtr session;
    CallPtr call;
  };

  std::vector<CallPtr> receive_batch(const SessionPtr& session, json::View batch, Outlet outlet);
  CallPtr receive_one(const SessionPtr& session, Message message, Outlet outlet);
  void note_change();
  void take_notification(const SessionPtr& session, const Message& message);
  void serve(Session& session, const CallPtr& call);
  bool serve_legacy(Session& session, Call& call);
  void read_resource(const CallPtr& call);
  void complete(Call& call) const;

  Features features_;
  std::unique_ptr<Timer> changed_;
  Journal journal_;
  Inbox inbox_;
  Tools tools_;
  Notifier notifier_;
  Events events_;
  std::list<OpenCall> calls_;
};

/// A sink that is a Server behind some transport.
class ServerSink : public Sink {
 public:
  SinkTraits traits() const final { return server_.inbox().traits(); }
  std::unique_ptr<Attempt> deliver(const Delivery& delivery, Done done) final {
    return server_.inbox().add(delivery, std::move(done));
  }

 protected:
  ServerSink(const Setting& setting, const SinkContext& context) : server_(setting, context) {}

  Server& server() { return server_; }

 private:
  Server server_;
};

std::unique_ptr<Sink> open_http(const Setting& setting, const SinkContext& context);
std::unique_ptr<Sink> open_stdio(const Setting& setting, const SinkContext& context);
/// Answers probes on stdio, and calls `proceed` once this is the copy that a client means to use.
void greet_stdio(Features features, Loop& loop, Task proceed);

}  // namespace kite::mcp
