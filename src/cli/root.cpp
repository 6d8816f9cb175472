#include "cli/command.hpp"

namespace kite::cli {

Command agent_command();
Command clients_command();
Command completions_command();
Command endpoints_command();
Command explain_command();
Command github_command();
Command ui_command();
Command health_command();
Command import_command();
Command init_command();
Command keys_command();
Command listen_command();
Command login_command();
Command logs_command();
Command loop_command();
Command manual_command();
Command providers_command();
Command proxy_command();
Command queue_command();
Command reference_command();
Command retry_command();
Command run_command();
Command schema_command();
Command send_command();
Command serve_command();
Command skill_command();
Command status_command();
Command stream_command();
Command test_command();
Command trust_command();
Command update_command();
Command validate_command();
Command wait_command();

Command root_command() {
  return {.name = "kite",
          .help = "Relays CloudEvents to your agent through a durable local queue.",
          .flags = {{"--log-level", "LEVEL", "debug, info (default), warn or error"},
                    {"--log-format", "FORMAT", "text (default) or json"}},
          .subcommands = {
              run_command(),    stream_command(),    proxy_command(),       listen_command(),
              serve_command(),  send_command(),      providers_command(),   init_command(),
              import_command(), validate_command(),  explain_command(),     test_command(),
              trust_command(),  schema_command(),    queue_command(),       retry_command(),
              wait_command(),   ui_command(),        loop_command(),        status_command(),
              health_command(), login_command(),     logs_command(),        endpoints_command(),
              keys_command(),   clients_command(),   agent_command(),       skill_command(),
              update_command(), reference_command(), completions_command(), manual_command(),
              github_command(),
          }};
}

}  // namespace kite::cli
