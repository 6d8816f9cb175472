#include "sinks/mcp/server.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "json/compare.hpp"
#include "sinks/mcp/event_view.hpp"

namespace kite::mcp {
namespace {

constexpr std::size_t kMaxOpenCalls = 256;
constexpr std::size_t kMaxBatchMessages = 32;
constexpr std::size_t kRecentEvents = 100;
/// The protocol's own limit.
constexpr std::size_t kMaxCompletions = 100;

Fault missing_resource(const Message& request, std::string why) {
  return {request.is_modern() ? Code::invalid_params : Code::legacy_resource_not_found,
          std::move(why), json::Object().add("uri", request.params()["uri"])};
}

json::Object resource_contents(std::string_view uri, const json::Object& value) {
  return json::Object().add("contents", json::Array().add(json::Object()
                                                              .add("uri", uri)
                                                              .add("mimeType", "application/json")
                                                              .add("text", value.text())));
}

}  // namespace

Features features_of(const Setting& sink) {
  return {.ack = sink["ack"].flag(), .channel = sink["channel"].flag()};
}

Server::Server(const Setting& setting, const SinkContext& context)
    : features_(features_of(setting)),
      changed_(context.loop.timer([this] {
        tools_.wake();
        notifier_.schedule();
        if (inbox_.is_loaded()) events_.wake();
      })),
      journal_(context, [this] { note_change(); }),
      inbox_(context, journal_, setting["buffer_size"].count(), features_.ack, Prompt::of(setting),
             [this] { note_change(); }),
      tools_(context.loop, inbox_),
      notifier_(context.loop, inbox_, journal_),
      events_(setting, context, journal_) {}

void Server::note_change() {
  if (!changed_->active()) changed_->start(Millis(0));
}

SessionPtr Server::open_session(Push push) {
  auto session = std::make_shared<Session>(Session{std::move(push)});
  notifier_.add(session);
  return session;
}

std::size_t Server::working() const {
  const auto open = std::count_if(calls_.begin(), calls_.end(),
                                  [](const OpenCall& one) { return one.call->is_open(); });
  return static_cast<std::size_t>(open) - tools_.waiting() - notifier_.subscriptions() -
         events_.streams() - events_.verifications();
}

void Server::stop_waiting() {
  tools_.stop_waiting();
  notifier_.end_subscriptions();
  inbox_.when_loaded([this] { events_.end_streams(); });
}

std::vector<CallPtr> Server::receive(const SessionPtr& session, Message message, Outlet outlet) {
  if (message.is_batch()) return receive_batch(session, message.json(), std::move(outlet));
  const CallPtr call = receive_one(session, std::move(message), std::move(outlet));
  return call ? std::vector{call} : std::vector<CallPtr>();
}

/// Only 2025-03-26 has batches, but it requires them.
std::vector<CallPtr> Server::receive_batch(const SessionPtr& session, json::View batch,
                                           Outlet outlet) {
  std::vector<Message> messages;
  for (const json::Child& item : batch.items()) {
    if (messages.size() <= kMaxBatchMessages) messages.emplace_back(item.value.raw());
  }
  const auto is_unfit = [](const Message& one) {
    return one.is_batch() || one.is_modern() || one.method() == "initialize";
  };
  if (messages.empty() || messages.size() > kMaxBatchMessages ||
      std::any_of(messages.begin(), messages.end(), is_unfit)) {
    outlet.answer(error_answer(
        unknown_id(session->version),
        {Code::invalid_request,
         fmt::format("a batch holds 1 to {} messages of version 2025-03-26, and no initialize",
                     kMaxBatchMessages)}));
    return {};
  }
  struct Gathering {
    Outlet outlet;
    std::size_t left;
    std::vector<std::string> answers;
  };
  const auto all = std::make_shared<Gathering>(Gathering{std::move(outlet), messages.size()});
  const auto gather = [all](const Answer& answer) {
    if (!answer.text.empty()) all->answers.push_back(answer.text);
    if (--all->left > 0) return;
    all->outlet.answer({all->answers.empty() ? "" : "[" + join(all->answers, ",") + "]"});
  };
  std::vector<CallPtr> calls;
  for (Message& message : messages) {
    if (CallPtr call = receive_one(session, std::move(message), {gather})) {
      calls.push_back(std::move(call));
    }
  }
  return calls;
}

CallPtr Server::receive_one(const SessionPtr& session, Message message, Outlet outlet) {
  calls_.remove_if([](const OpenCall& one) { return !one.call->is_open(); });
  if (message.is_request() && message.method() == "server/discover") {
    outlet.answer(discover(features_, message));
  } else if (const auto& fault = message.fault()) {
    outlet.answer(error_answer(
        message.id().has_value() ? message.id() : unknown_id(session->version), *fault));
  } else if (!message.is_request()) {
    take_notification(session, message);
    outlet.answer({});
  } else if (message.method() != "events/stream" &&
             calls_.size() - events_.streams() >= kMaxOpenCalls) {
    outlet.answer(error_answer(
        message.id(),
        {Code::internal_error, fmt::format("{} requests are already open", kMaxOpenCalls)}));
  } else {
    auto call = std::make_shared<Call>(std::move(message), std::move(outlet));
    calls_.push_back({session, call});
    serve(*session, call);
    return call;
  }
  return nullptr;
}

void Server::take_notification(const SessionPtr& session, const Message& message) {
  if (message.method() == "notifications/initialized" && features_.channel) {
    if (!session->channel_position) session->channel_position = 0;
    notifier_.schedule();
  } else if (message.method() == "notifications/cancelled") {
    const json::View id = message.params()["requestId"];
    if (!id.has_value()) return;
    const std::string wanted = json::identity(id);
    for (const auto& [owner, call] : calls_) {
      if (owner == session && json::identity(call->request().id()) == wanted) call->cancel();
    }
  }
}

void Server::serve(Session& session, const CallPtr& call) {
  const Message& request = call->request();
  const std::string& method = request.method();
  if (const auto list = listing(features_, method)) {
    call->succeed(*list);
  } else if (method == "tools/call") {
    tools_.call(call);
  } else if (method == "resources/read") {
    inbox_.when_loaded([this, call] { read_resource(call); });
  } else if (method == "completion/complete") {
    inbox_.when_loaded([this, call] { complete(*call); });
  } else if (method == "prompts/get") {
    const std::string name = request.params()["name"].text();
    if (const auto found = prompt(features_, name)) {
      call->succeed(*found);
    } else {
      call->fail({Code::invalid_params, "unknown prompt " + excerpt(name)});
    }
  } else if (request.is_modern() && method == "subscriptions/listen") {
    notifier_.listen(call);
  } else if (request.is_modern() && Events::serves(method)) {
    inbox_.when_loaded([this, call] { events_.serve(call); });
  } else if (request.is_modern() || !serve_legacy(session, *call)) {
    call->fail({Code::method_not_found, "unknown method " + excerpt(method)});
  }
}

/// Returns false if the method is not one of those that only the legacy generation has.
bool Server::serve_legacy(Session& session, Call& call) {
  const std::string& method = call.request().method();
  const json::View params = call.request().params();
  const bool subscribes = method == "resources/subscribe";
  const bool sets_level = method == "logging/setLevel";
  if (method == "initialize") {
    if (const auto version = params["protocolVersion"].string()) {
      session.version = is_one_of(*version, kLegacyVersions) ? *version : "";
      call.succeed(initialize_result(features_, *version));
    } else {
      call.fail({Code::invalid_params, R"("protocolVersion" must be a string)"});
    }
  } else if (method == "ping") {
    call.succeed({});
  } else if (!subscribes && !sets_level && method != "resources/unsubscribe") {
    return false;
  } else if (!session.push) {
    call.fail({Code::invalid_request, method + " needs the Mcp-Session-Id that initialize gives"});
  } else if (sets_level) {
    if (notifier_.set_log_level(session, params["level"].text())) {
      call.succeed({});
    } else {
      call.fail({Code::invalid_params, "unknown log level " + excerpt(params["level"].text())});
    }
  } else if (params["uri"].equals(kRecentUri)) {
    session.told_revision = subscribes ? std::optional(inbox_.revision()) : std::nullopt;
    call.succeed({});
  } else {
    call.fail(
        missing_resource(call.request(), fmt::format("only {} can be subscribed to", kRecentUri)));
  }
  return true;
}

void Server::read_resource(const CallPtr& call) {
  const std::string uri = call->request().params()["uri"].text();
  if (uri == kRecentUri) {
    call->succeed(resource_contents(uri, list_of(matches_of(inbox_, {.limit = kRecentEvents}))));
    return;
  }
  const auto number = uri.starts_with(kEventUriPrefix)
                          ? parse_unsigned(std::string_view(uri).substr(kEventUriPrefix.size()))
                          : std::nullopt;
  if (!number || *number > INT64_MAX) {
    call->fail(missing_resource(call->request(), "unknown resource " + excerpt(uri)));
    return;
  }
  const auto seq = static_cast<Seq>(*number);
  inbox_.read(seq, [this, call, uri, seq](const std::optional<Record>& record) {
    if (!record) {
      call->fail(missing_resource(call->request(), why_missing(inbox_, seq)));
      return;
    }
    try {
      call->succeed(resource_contents(uri, details_of(*record, {})));
    } catch (const Error& too_large) {
      call->fail({Code::internal_error, too_large.what()});
    }
  });
}

/// Only the seq in an event's URI has anything to suggest.
void Server::complete(Call& call) const {
  const json::View params = call.request().params();
  json::Array values;
  std::size_t total = 0;
  if (params["ref"]["uri"].equals(kEventUriTemplate) && params["argument"]["name"].equals("seq")) {
    const std::string typed = params["argument"]["value"].text();
    for (auto item = inbox_.items().rbegin(); item != inbox_.items().rend(); ++item) {
      const std::string seq = std::to_string(item->second.entry.seq);
      if (seq.starts_with(typed) && ++total <= kMaxCompletions) values.add(seq);
    }
  }
  call.succeed(json::Object().add("completion", json::Object()
                                                    .add("values", values)
                                                    .add("total", total)
                                                    .add("hasMore", total > kMaxCompletions)));
}

}  // namespace kite::mcp
