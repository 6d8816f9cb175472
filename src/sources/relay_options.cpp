#include "base/environment.hpp"
#include "sources/relay.hpp"
#include "sources/settings.hpp"

namespace kite {
namespace {

constexpr std::array<std::string_view, 2> kProtocols{"kite", "cloudevents"};

std::optional<std::string> first_of(std::initializer_list<std::optional<std::string>> candidates) {
  for (const auto& candidate : candidates) {
    if (candidate) return candidate;
  }
  return std::nullopt;
}

Url relay_url(const Setting& setting, const SavedSettings& saved) {
  const auto from_environment = environment("KITE_WS_URL");
  try {
    return Url::parse(first_of({setting["url"].optional_text(), from_environment, saved.url})
                          .value_or(kDefaultRelayUrl),
                      {"ws", "wss"});
  } catch (const Error& error) {
    throw UsageError("{}: {}", from_environment ? "KITE_WS_URL" : "[server] url in config.toml",
                     error.what());
  }
}

RelayConfig read_config(const Setting& setting, const SourceContext& context) {
  const SavedSettings saved = read_saved_settings();
  const auto client_id =
      first_of({setting["client_id"].optional_text(), environment("KITE_CLIENT_ID")});
  RelayConfig config{.url = relay_url(setting, saved),
                     .plain_cloudevents = setting["protocol"].text() == "cloudevents",
                     .team_id = first_of({setting["team_id"].optional_text(),
                                          environment("KITE_TEAM_ID"), saved.team_id})
                                    .value_or(""),
                     .client_id = client_id.value_or(context.stored_client_id),
                     .scopes = context.scopes,
                     .ping_interval = setting["ping_interval"].duration(),
                     .acks_when_settled = context.acks_when_settled};
  if (config.acks_when_settled && !config.plain_cloudevents && !client_id) {
    throw UsageError(
        "queue.ack \"delivered\" needs a client id that outlives the queue: set KITE_CLIENT_ID, or "
        "the source's client_id");
  }
  if (const auto variable = setting["api_key_env"].optional_text()) {
    config.api_key = require_secret(*variable);
    config.credentials_hint = fmt::format("Check {} and the team id", *variable);
  } else if (!config.plain_cloudevents) {
    // Only for a Kite relay: a plain CloudEvents server is someone else's.
    config.api_key = first_of({find_secret("KITE_API_KEY"), saved.api_key}).value_or("");
    config.credentials_hint = fmt::format(
        "{} KITE_API_KEY and KITE_TEAM_ID, or api_key and team_id under [auth] in {}",
        config.api_key.empty() ? "Set" : "Check", settings_path().value_or("config.toml"));
  }
  return config;
}

std::unique_ptr<Source> open_relay(const Setting& setting, const SourceContext& context) {
  return std::make_unique<RelaySource>(
      context.name, read_config(setting, context), context.loop, context.host, context.count,
      [&loop = context.loop](WebSocketTarget target, WebSocket::Listener& listener) {
        return dial_websocket(loop, std::move(target), listener);
      });
}

}  // namespace

SourceKind relay_source() {
  return {
      {"relay",
       "Streams events from a relay over a WebSocket.",
       {{"url", types::url("ws", "wss"), "Without it, `KITE_WS_URL` or the saved settings."},
        {"api_key_env", types::secret_name(), "Without it, `KITE_API_KEY` or the saved settings."},
        {"team_id", types::text(), "Without it, `KITE_TEAM_ID` or the saved settings."},
        {"client_id", types::text(),
         "Names the relay's cursor. Without it, `KITE_CLIENT_ID` or one kept in the queue."},
        {"ping_interval", types::duration(),
         "Ping after this much silence, and reconnect after as much again.", R"("15s")"},
        {"protocol", types::choice(kProtocols),
         "`cloudevents` is the CloudEvents WebSocket binding: bare events, and no acks.",
         R"("kite")"}}},
      open_relay};
}

}  // namespace kite
