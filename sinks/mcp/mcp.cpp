#include "io/tcp.hpp"
#include "sinks/mcp/server.hpp"

namespace kite {
namespace {

constexpr std::uint64_t kMaxBufferSize = 10'000;

bool uses_stdio(const Setting& setting) { return !setting["listen"].given(); }

bool is_open_to_others(const Setting& listen) {
  try {
    return !ListenAddress::parse(listen.text()).is_loopback();
  } catch (const Error&) {
    // The option's own check reports it.
    return false;
  }
}

Authority hosts_authority() {
  Authority hosts = authority::grant(Power::network);
  hosts.items = Authority::Items::set;
  return hosts;
}

void check_mcp_server(const Setting& setting, Diagnostics& diagnostics) {
  without_effect({"concurrency", "envelope"})(setting, diagnostics);
  const bool calls_back = !setting["callback_hosts"].items().empty();
  for (const std::string_view name : {"timeout", "retry"}) {
    if (setting[name].given() && !setting["ack"].flag() && !calls_back) {
      diagnostics.warn(setting[name],
                       R"(it has no effect without "ack": true or "callback_hosts")");
    }
  }
  if (setting["prompt"] && !setting["channel"].flag())
    diagnostics.warn(setting["prompt"], R"(it has no effect without "channel": true)");
  const Setting& token_env = setting["token_env"];
  if (uses_stdio(setting)) {
    if (token_env.given()) diagnostics.warn(token_env, R"(it has no effect without "listen")");
    return;
  }
  if (setting["channel"].flag()) {
    diagnostics.error(setting["channel"], R"(a channel works only on stdio, so remove "listen")");
  }
  if (calls_back && !token_env.given())
    diagnostics.error(
        setting["callback_hosts"],
        R"(with "listen" it needs "token_env", since a subscription must have an owner)");
  const Setting& listen = setting["listen"];
  if (!token_env.given() && is_open_to_others(listen)) {
    diagnostics.error(listen, R"(other machines can reach this address, so it needs "token_env")");
  }
}

}  // namespace

SinkKind mcp_server_sink() {
  return {
      .declaration =
          {.name = "mcp_server",
           .help = "Serves events to agents over the Model Context Protocol, on stdio or HTTP.",
           .fields = {{"buffer_size", types::count(1, kMaxBufferSize) | authority::amount(),
                       "How many events clients can see.", "100"},
                      {"ack", types::flag() | authority::over(Power::delivery),
                       "Keep each event in the queue until `ack_events` names it.", "false"},
                      {"listen", types::listen_address(),
                       "Serve Streamable HTTP at `/mcp` here, in place of stdio."},
                      {"token_env", types::signing_secret(),
                       "With `listen`: the bearer token that clients must send. Needed beyond "
                       "loopback."},
                      {"callback_hosts",
                       types::list(types::parsed_text("host",
                                                      [](const std::string& text) {
                                                        static_cast<void>(mcp::CallbackHost(text));
                                                      }) |
                                   authority::grant(Power::network)) |
                           hosts_authority(),
                       "The hosts, each perhaps with a port, to which clients may have events "
                       "posted. Without it, none."},
                      {"channel", types::flag() | authority::amount(Power::delivery),
                       "On stdio: push a hint of each event into a running Claude Code.", "false"},
                      prompt_option("With `channel`: what is pushed, in place of the hint.")},
           .check = check_mcp_server,
           .power = Power::network},
      .open =
          [](const Setting& setting, const SinkContext& context) {
            return (uses_stdio(setting) ? mcp::open_stdio : mcp::open_http)(setting, context);
          },
      .stdio_use =
          [](const Setting& setting) {
            return uses_stdio(setting) ? StdioUse::owns : StdioUse::none;
          },
      .prelude =
          [](const Setting& setting, Loop& loop, Task proceed) {
            if (uses_stdio(setting)) {
              mcp::greet_stdio(mcp::features_of(setting), loop, std::move(proceed));
            } else {
              proceed();
            }
          }};
}

}  // namespace kite
