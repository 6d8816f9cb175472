#include "sinks/mcp/events/webhooks.hpp"

#include <algorithm>

#include "base/crypto.hpp"
#include "base/environment.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "delivery/policy.hpp"

namespace kite::mcp {
namespace {

constexpr std::size_t kMaxSubscriptions = 128;
/// A host that hangs can use up only its own share.
constexpr std::size_t kMaxChallengesPerHost = 16;
constexpr std::size_t kMaxChallenges = 128;
constexpr std::size_t kMaxUrlBytes = 2 * kKiB;
constexpr std::size_t kRandomBytes = 16;
constexpr Millis kDefaultTimeout{10'000};
constexpr Millis kMinTtl{1000};
constexpr Millis kDefaultTtl = std::chrono::hours(1);
constexpr Millis kMaxTtl = std::chrono::hours(24 * 7);

/// On stdio the one client is whoever started kite. A new token is a new principal, so that
/// changing it ends what was subscribed with the old one.
std::string principal_of(const Setting& sink, const std::string& queue_id) {
  if (!sink["listen"].given()) return "stdio";
  if (!sink["token_env"]) return {};
  return to_hex(hmac_sha256(queue_id, require_secret(sink["token_env"].text())));
}

Url url_in(json::View params) {
  constexpr std::string_view kScheme = "https://";
  try {
    Url url = Url::parse(params["delivery"]["url"].text(), {"https"});
    const std::string_view rest = std::string_view(url.text).substr(kScheme.size());
    if (contains(rest.substr(0, rest.find_first_of("/?#")), "@"))
      throw Error("it must have no user or password");
    if (url.text.size() > kMaxUrlBytes || url.text.find('\0') != std::string::npos)
      throw Error("it must be at most {} bytes, none of them zero", kMaxUrlBytes);
    return url;
  } catch (const Error& error) {
    throw invalid(fmt::format("delivery.url: {}", error.what()));
  }
}

Refusal unsupported_mode(std::string_view mode, std::string why) {
  return Refusal({Code::unsupported, std::move(why),
                  json::Object().add("feature", "deliveryMode").add("value", mode)});
}

}  // namespace

Webhooks::Webhooks(const Setting& setting, const SinkContext& context, Journal& journal)
    : dispatch_{context.loop, journal, context.store, context.name, kDefaultTimeout},
      principal_(principal_of(setting, context.queue_id)) {
  for (const std::string& host : setting["callback_hosts"].texts()) {
    // A malformed proxy variable must fail the start, and not stop kite when a client subscribes.
    static_cast<void>(proxy_for(hosts_.emplace_back(host).url()));
  }
  if (hosts_.empty()) return;
  // With `ack`, the time-out is the agent's.
  if (setting["timeout"] && !setting["ack"].flag())
    dispatch_.timeout = setting["timeout"].duration();
  dispatch_.retry = backoff_of(setting["retry"]);
  dispatch_.max_attempts = static_cast<unsigned>(setting["retry"]["max_attempts"].count());
}

void Webhooks::require_offered() const {
  if (principal_.empty())
    throw Refusal({Code::forbidden, R"(webhook delivery over HTTP needs a sink with "token_env")"});
  if (hosts_.empty())
    throw unsupported_mode("webhook", R"(webhook delivery needs a sink with "callback_hosts")");
}

bool Webhooks::is_listed(const Url& url) const {
  return std::ranges::any_of(hosts_, [&](const CallbackHost& host) { return host.covers(url); });
}

std::string Webhooks::id_for(const Url& url, const Interest& interest) const {
  const json::Array key =
      json::Array().add(principal_).add(url.text).add(interest.name()).add(interest.arguments());
  return "sub_" + to_hex(sha256(key.text()).substr(0, kRandomBytes));
}

void Webhooks::subscribe(const CallPtr& call, Interest interest) {
  require_offered();
  const json::View params = call->request().params();
  const json::View delivery = params["delivery"];
  if (delivery["mode"].has_value() && !delivery["mode"].equals("webhook"))
    throw unsupported_mode(delivery["mode"].text(),
                           "events/subscribe is only for webhook delivery");
  Url url = url_in(params);
  if (!is_callback_secret(delivery["secret"].text()))
    throw invalid("delivery.secret must be whsec_ and the base64 of 24 to 64 bytes");
  if (!is_listed(url))
    throw Refusal({Code::forbidden, fmt::format(R"({} is not in the sink's "callback_hosts")",
                                                excerpt(url.authority()))});
  const Request request{
      call,
      {id_for(url, interest), principal_, std::move(interest), url, delivery["secret"].text(),
       to_hex(random_bytes(kRandomBytes))},
      Start(params, dispatch_.journal, dispatch_.loop.now()),
      millis_in(params, "ttlMs", kMinTtl, kMaxTtl)
          .value_or(params["ttlMs"].is(json::Kind::null) ? kMaxTtl : kDefaultTtl)};
  const bool is_verified = std::ranges::any_of(subscribers_, [&](const auto& entry) {
    return entry.second.subscription().url.text == url.text;
  });
  is_verified ? activate(request) : verify(request);
}

void Webhooks::post_once(const Subscription& to, CallPtr call, std::string_view type,
                         json::Object body, std::function<void(const Post::Result&)> done) {
  const auto errand = errands_.emplace(errands_.end());
  errand->authority = to.url.authority();
  errand->call = std::move(call);
  errand->post.emplace(
      dispatch_.loop,
      Post::Letter{to.url, to.id, {to.secret}, control_id(type), body.add("type", type).text()},
      std::min(dispatch_.timeout, kDefaultTimeout),
      [this, errand, done = std::move(done)](const Post::Result& result) {
        errands_.erase(errand);
        done(result);
      });
}

std::size_t Webhooks::verifications() const {
  return static_cast<std::size_t>(std::ranges::count_if(
      errands_, [](const Errand& errand) { return errand.call && errand.call->is_open(); }));
}

void Webhooks::verify(const Request& request) {
  const auto at_host = static_cast<std::size_t>(
      std::ranges::count(errands_, request.subscription.url.authority(), &Errand::authority));
  if (at_host >= kMaxChallengesPerHost || errands_.size() >= kMaxChallenges) {
    // The official client tries again after a limit of this name, and after no other.
    throw Refusal({Code::resource_exhausted, "too many callbacks have yet to answer a challenge",
                   json::Object().add("limit", "verification")});
  }
  const std::string challenge = to_hex(random_bytes(kRandomBytes));
  post_once(
      request.subscription, request.call, "verification",
      json::Object().add("challenge", challenge),
      [this, request, challenge](const Post::Result& result) {
        const HttpAnswer& answer = result.answer;
        if (answer.ok() && secrets_equal(json::View(answer.body)["challenge"].text(), challenge))
          return activate(request);
        log::warn("sink {}: the callback at {} did not answer its challenge: {}", dispatch_.sink,
                  request.subscription.url.for_log(),
                  answer.status == 0 ? answer.error : fmt::format("HTTP {}", answer.status));
        request.call->fail({Code::callback_endpoint_error,
                            "the callback did not answer its challenge",
                            json::Object().add("reason", answer.status == 0 ? result.category
                                                                            : "challenge_failed")});
      });
}

void Webhooks::activate(Request request) {
  const Feed::Search seek{.after = request.start.after, .since = request.start.since};
  dispatch_.journal.search(
      seek, [this, request = std::move(request)](const Feed::Found& found) mutable {
        if (!request.call->is_open()) return;
        Subscription& asked = request.subscription;
        asked.expires_at = dispatch_.loop.now() + request.ttl;
        asked.position = found.after;
        const auto live = subscribers_.find(asked.id);
        const bool is_new = live == subscribers_.end();
        if (is_new && subscribers_.size() >= kMaxSubscriptions)
          return request.call->fail(exhausted("subscriptions", kMaxSubscriptions).fault);
        if (is_new)
          log::info("sink {}: {} subscribed, with a callback at {}", dispatch_.sink, asked.id,
                    asked.url.for_log());
        Subscriber& subscriber = is_new ? add(asked) : live->second;
        subscriber.refresh(asked.secret, asked.expires_at);
        json::Object result =
            json::Object()
                .add("id", asked.id)
                .add("refreshBefore", format_time(asked.expires_at))
                .add("cursor", dispatch_.journal.cursor_at(subscriber.subscription().position))
                .add("truncated", is_new && request.start.is_truncated(found));
        if (!is_new) result.add("deliveryStatus", subscriber.status());
        subscriber.save([this, call = request.call, result] {
          call->succeed(result);
          wake();
        });
      });
}

Subscriber& Webhooks::add(const Subscription& subscription) {
  const std::string id = subscription.id;
  return subscribers_
      .try_emplace(id, dispatch_, subscription,
                   [this, id] {
                     log::info("sink {}: {} has expired", dispatch_.sink, id);
                     remove(std::string(id));
                   })
      .first->second;
}

void Webhooks::remove(const std::string& id, Task done) {
  dispatch_.journal.save_note(kSubscriptionNote, id, "", std::move(done));
  subscribers_.erase(id);
}

void Webhooks::unsubscribe(const CallPtr& call, const Interest& interest) {
  require_offered();
  const std::string id = id_for(url_in(call->request().params()), interest);
  if (!subscribers_.contains(id))
    throw Refusal({Code::not_found, "there is no such subscription",
                   json::Object().add("kind", "subscription")});
  remove(id, [call] { call->succeed({}); });
}

void Webhooks::resume(const std::string& stored) {
  const Subscription subscription = Subscription::from_json(json::View(stored));
  const bool is_live = subscription.expires_at > dispatch_.loop.now();
  const bool may_be_called = is_live && is_listed(subscription.url);
  if (may_be_called && subscription.principal == principal_) {
    add(subscription);
    return;
  }
  if (is_live)
    log::warn("sink {}: {} has ended, because its {}", dispatch_.sink, subscription.id,
              may_be_called ? "token has changed" : "host is no longer listed");
  if (may_be_called) {
    post_once(
        subscription, nullptr, "terminated",
        json::Object().add("error", Fault{Code::forbidden, "the token has changed"}.to_json()),
        [](const Post::Result&) {});
  }
  remove(subscription.id);
}

void Webhooks::wake() {
  if (!std::exchange(has_resumed_, true)) {
    for (const std::string& stored : dispatch_.journal.notes(kSubscriptionNote)) {
      try {
        resume(stored);
      } catch (const std::exception& error) {
        const std::string id = json::View(stored)["id"].text();
        log::warn("sink {}: {} has ended, because it cannot be read: {}", dispatch_.sink, id,
                  error.what());
        remove(id);
      }
    }
  }
  for (auto& [id, subscriber] : subscribers_) subscriber.wake();
}

}  // namespace kite::mcp
