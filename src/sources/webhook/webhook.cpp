#include "sources/webhook/webhook.hpp"

#include <list>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"
#include "http/gateway.hpp"
#include "io/worker.hpp"
#include "json/build.hpp"
#include "lib/webhooks/handshakes.hpp"
#include "lib/webhooks/hook_route.hpp"
#include "sources/webhook/reading.hpp"
#include "sources/webhook/recovery.hpp"

namespace kite {
namespace {

/// Of requests that are read and not yet stored.
constexpr std::size_t kMaxPendingBytes = 64 * kMiB;
constexpr std::size_t kRequestOverheadBytes = 4 * kKiB;
/// Less than the ten seconds after which GitHub gives up.
constexpr Millis kStoreDeadline{8000};
constexpr Millis kStoreTimePerMiB{1000};
constexpr Millis kCheckInterval{250};
constexpr Millis kRefusalLogInterval{10'000};
constexpr Millis kSecretInterval{1000};
/// Of a body, as it becomes an event with its raw bytes beside it.
constexpr std::size_t kMaxUsualGrowth = 3;
constexpr std::size_t kMaxNotedHeaders = 64;
constexpr std::size_t kMaxNotedHeaderBytes = 64;

ServerResponse try_again(int status, std::string_view why, int seconds) {
  ServerResponse response = ServerResponse::json(
      status, json::Object().add("error", why).add("retry_after_secs", seconds).text());
  response.headers.emplace_back("retry-after", std::to_string(seconds));
  return response;
}

ServerResponse unavailable(std::string_view why) { return try_again(503, why, 5); }

class WebhookSource final : public Source {
 public:
  WebhookSource(Endpoint endpoint, const SourceContext& context)
      : loop_(context.loop),
        host_(context.host),
        name_(context.name),
        count_(context.count),
        gateway_(*context.gateway),
        secret_path_(fmt::format("{}/{}.verification-token", folder_of(context.queue_path), name_)),
        endpoint_(std::make_shared<const Endpoint>(std::move(endpoint))),
        allowance_(static_cast<double>(endpoint_->max_per_second)),
        worker_(loop_) {
    Router::Route route = hook_route(
        {name_, endpoint_->proof.checks_signatures(), endpoint_->is_stored},
        std::bind_front(&WebhookSource::screen, this), std::bind_front(&WebhookSource::take, this));
    route.on_refused = [this](const ServerRequest& request, const ServerResponse& response) {
      note_refusal(request, request.body.size(), response);
    };
    mount_.emplace(gateway_.router(), std::move(route));
  }

  ~WebhookSource() override {
    for (const Pending& pending : pending_)
      pending.responder->send(unavailable("kite is stopping"));
  }

  // A sender cannot be paused. `kMaxPendingBytes` bounds what waits here instead.
  void set_paused(bool /*paused*/) override {}
  void close() override { closed_ = true; }
  bool retire() override {
    mount_.reset();
    closed_ = true;
    return !pending_.empty();
  }
  SourceStatus status() const override {
    return {!closed_, closed_ && pending_.empty(), closed_ ? "closed" : "listening"};
  }

 private:
  struct Pending {
    std::shared_ptr<Responder> responder;
    /// The worker has its body.
    std::shared_ptr<ServerRequest> request;
    std::size_t body_bytes;
    std::size_t bytes;
    std::unique_ptr<Timer> timer;
    std::vector<std::string> ids;
    std::size_t unstored = 0;
    bool any_is_new = false;
    bool is_answered = false;
    std::optional<ServerResponse> reply;
    std::optional<int> status;
  };
  using PendingRef = std::list<Pending>::iterator;

  std::optional<ServerResponse> screen(const ServerRequest& request) const {
    if (request.method != "POST") return answer_url_check(request, endpoint_->proof);
    if (const std::string fault = endpoint_->proof.fault_in_head(request);
        !fault.empty() && !may_be_open_handshake(endpoint_->provider.name, request)) {
      return ServerResponse::error(401, fault);
    }
    const std::string_view team = request.path_values["team"];
    if (endpoint_->team && !team.empty() && team != *endpoint_->team)
      return ServerResponse::error(404, "there is no such team");
    if (!has_known_encoding(request))
      return ServerResponse::error(415, "send the body with gzip, or without a content-encoding");
    if (const std::string why = host_.why_not_taking(); !why.empty()) return unavailable(why);
    return std::nullopt;
  }

  /// Anyone can cause these, so the log says it now and then, and the counter every time.
  void note_refusal(const ServerRequest& request, std::size_t body_bytes,
                    const ServerResponse& response) {
    if (response.status < 400) return;
    Refusal refusal{
        loop_.now(), name_, response.status, json::View(response.body)["error"].text(),
        parse_unsigned(find_header(request.headers, "content-length")).value_or(body_bytes)};
    if (const auto path = HookPath::parse(request.path);
        path && name_ == kAnyHook && is_hook_name(path->source))
      refusal.hook = path->source;
    for (const auto& [header, value] : request.headers) {
      if (refusal.headers.size() < kMaxNotedHeaders)
        refusal.headers.push_back(clip(header, kMaxNotedHeaderBytes));
    }
    count_("webhooks_refused");
    if (!refusal_logged_at_ || loop_.uptime() - *refusal_logged_at_ >= kRefusalLogInterval) {
      refusal_logged_at_ = loop_.uptime();
      log::warn("source {}: refused a request with {}: {}", name_, response.status, refusal.cause);
    }
    host_.note_refusal(std::move(refusal));
  }

  void take(ServerRequest request, const std::shared_ptr<Responder>& responder) {
    const std::size_t body_bytes = request.body.size();
    const auto pending = pending_.insert(
        pending_.end(),
        Pending{responder, std::make_shared<ServerRequest>(std::move(request)), body_bytes, 0});
    if (!make_room(pending, body_bytes)) return;
    const Millis deadline =
        loop_.uptime() + kStoreDeadline + kStoreTimePerMiB * static_cast<int>(body_bytes / kMiB);
    pending->timer = loop_.timer([this, pending, deadline] { check_on(*pending, deadline); });
    pending->timer->start(kCheckInterval);
    worker_.run([endpoint = endpoint_, shared = pending->request, limit = gateway_.max_body_bytes(),
                 now = loop_.now()] { return read_request(*endpoint, *shared, limit, now); },
                [this, pending](Reading reading) { store(pending, std::move(reading)); });
  }

  /// Refuses the request if there is none.
  bool make_room(PendingRef pending, std::size_t bytes) {
    pending_bytes_ -= std::exchange(pending->bytes, bytes + kRequestOverheadBytes);
    pending_bytes_ += pending->bytes;
    if (pending_bytes_ <= kMaxPendingBytes || pending_.size() == 1) return true;
    finish(pending, unavailable("too many requests are waiting to be stored"));
    return false;
  }

  /// A request that is given up on may still be stored, and the sender's next try is then a
  /// duplicate.
  void check_on(Pending& pending, Millis deadline) {
    std::string why = host_.why_not_taking();
    if (why.empty() && loop_.uptime() >= deadline) why = "the queue could not store it in time";
    why.empty() ? pending.timer->start(kCheckInterval) : answer(pending, unavailable(why));
  }

  /// Only proven requests count, so that a stranger cannot use up a sender's allowance.
  bool is_within_rate() {
    const Millis elapsed = loop_.uptime() - std::exchange(allowance_at_, loop_.uptime());
    const auto most = static_cast<double>(endpoint_->max_per_second);
    allowance_ = std::min(most, allowance_ + most * static_cast<double>(elapsed.count()) / 1000);
    if (allowance_ < 1) return false;
    allowance_ -= 1;
    return true;
  }

  void keep_secret(const std::string& secret) {
    try {
      replace_privately(secret_path_, secret + "\n");
      log::info("source {}: a sender's verification token is in {}", name_, secret_path_);
    } catch (const Error& error) {
      log::error("source {}: {}", name_, error.what());
    }
  }

  void store(PendingRef pending, Reading reading) {
    // A stranger can send one too, and must not keep the loop writing files.
    if (!reading.new_secret.empty() && loop_.uptime() >= next_secret_at_) {
      next_secret_at_ = loop_.uptime() + kSecretInterval;
      keep_secret(reading.new_secret);
    }
    if (!reading.answer && !is_within_rate())
      reading.answer = try_again(429, "too many requests", 1);
    if (reading.answer) return finish(pending, *reading.answer);
    pending->reply = std::move(reading.reply);
    pending->status = reading.status;
    if (reading.events.empty()) return finish(pending, receipt_for(*pending));
    // One that was compressed or split has grown.
    std::size_t bytes = 0;
    for (const EventPtr& event : reading.events) bytes += event->bytes().size();
    if (bytes > kMaxUsualGrowth * pending->bytes && !make_room(pending, bytes)) return;

    std::size_t following = pending->unstored = reading.events.size();
    for (EventPtr& event : reading.events) {
      pending->ids.push_back(event->id());
      host_.submit({.origin = name_,
                    .ignores_subscriptions = true,
                    .on_stored = lifetime_.bind([this, pending](const Receipt& receipt) {
                      pending->any_is_new =
                          pending->any_is_new || receipt.kind != Receipt::Kind::redelivered;
                      if (--pending->unstored == 0) finish(pending, receipt_for(*pending));
                    }),
                    .event = std::move(event),
                    .companions = --following});
    }
  }

  ServerResponse receipt_for(const Pending& pending) const {
    if (pending.reply) return *pending.reply;
    const bool is_duplicate = !pending.any_is_new && !pending.ids.empty();
    json::Object body;
    if (is_duplicate) body.add("status", "duplicate_ignored");
    body.add("id", pending.ids.empty() ? json::Value() : json::Value(pending.ids.front()));
    if (pending.ids.size() != 1) body.add("ids", pending.ids);
    if (!is_duplicate) body.add("created_at", format_time(loop_.now()));
    return ServerResponse::json(is_duplicate ? 200 : pending.status.value_or(202), body.text());
  }

  void answer(Pending& pending, const ServerResponse& response) {
    if (std::exchange(pending.is_answered, true)) return;
    note_refusal(*pending.request, pending.body_bytes, response);
    pending.responder->send(response);
  }

  void finish(PendingRef pending, const ServerResponse& response) {
    answer(*pending, response);
    pending_bytes_ -= pending->bytes;
    pending_.erase(pending);
    host_.source_changed();
  }

  Loop& loop_;
  SourceHost& host_;
  std::string name_;
  CountFunction count_;
  Gateway& gateway_;
  std::string secret_path_;
  Millis next_secret_at_{};
  std::shared_ptr<const Endpoint> endpoint_;
  double allowance_;
  Millis allowance_at_{};
  std::optional<Millis> refusal_logged_at_;
  std::list<Pending> pending_;
  std::size_t pending_bytes_ = 0;
  bool closed_ = false;
  Lifetime lifetime_;
  /// Checking a signature and wrapping a large body take too long for the loop.
  Worker worker_;
  std::optional<Router::Mount> mount_;
};

}  // namespace

std::unique_ptr<Source> open_endpoint(Endpoint endpoint, const SourceContext& context) {
  return std::make_unique<WebhookSource>(std::move(endpoint), context);
}

std::unique_ptr<Source> open_webhook(const Setting& setting, const SourceContext& context) {
  return with_recovery(open_endpoint(Endpoint(setting), context), setting, context);
}

}  // namespace kite
