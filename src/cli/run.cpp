#include "cli/relay_events.hpp"

namespace kite::cli {

Command run_command() {
  return {
      "run", "Relay events as a manifest says",
      with_engine_flags({manifest_flag(),
                         {"--input", "FILE",
                          "Take events from a file (- for stdin), and exit when all are settled"}}),
      [](const Arguments& arguments) {
        const auto load = [path = manifest_path(arguments)] { return Manifest::load(path); };
        return relay_events({load(), load}, arguments);
      }};
}

}  // namespace kite::cli
