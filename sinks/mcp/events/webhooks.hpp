#pragma once

#include <list>
#include <map>

#include "sinks/mcp/events/subscriber.hpp"

namespace kite::mcp {

/// Webhook delivery: who may subscribe, and the subscriptions that there are.
class Webhooks : Pinned {
 public:
  Webhooks(const Setting& setting, const SinkContext& context, Journal& journal);

  bool is_offered() const { return !hosts_.empty() && !principal_.empty(); }
  void subscribe(const CallPtr& call, Interest interest);
  void unsubscribe(const CallPtr& call, const Interest& interest);
  /// The journal has grown. The first call resumes the stored subscriptions.
  void wake();
  /// How many calls wait for a callback to answer its challenge.
  std::size_t verifications() const;

 private:
  struct Request {
    CallPtr call;
    Subscription subscription;
    Start start;
    Millis ttl;
  };

  /// A challenge or a farewell.
  struct Errand {
    std::string authority;
    /// The one that waits for it, if any.
    CallPtr call;
    std::optional<Post> post;
  };

  void require_offered() const;
  bool is_listed(const Url& url) const;
  std::string id_for(const Url& url, const Interest& interest) const;
  void resume(const std::string& stored);
  void post_once(const Subscription& to, CallPtr call, std::string_view type, json::Object body,
                 std::function<void(const Post::Result&)> done);
  void verify(const Request& request);
  void activate(Request request);
  Subscriber& add(const Subscription& subscription);
  void remove(
      const std::string& id, Task done = [] {});

  Dispatch dispatch_;
  std::vector<CallbackHost> hosts_;
  /// Who the clients are; empty if they need not say.
  std::string principal_;
  bool has_resumed_ = false;
  std::map<std::string, Subscriber> subscribers_;
  std::list<Errand> errands_;
};

}  // namespace kite::mcp
