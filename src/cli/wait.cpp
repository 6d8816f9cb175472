#include <filesystem>

#include "base/environment.hpp"
#include "base/log.hpp"
#include "cli/operation.hpp"

namespace kite::cli {
namespace {

std::string event_line(const Called& called) {
  const json::View event = called.result["event"];
  if (event.has_value()) return std::string(event.raw()) + "\n";
  log::plain(log::Level::warn, "kite: no such event came in time");
  return {};
}

/// A command that kite runs has its queue and its event's seq in the environment.
Arguments with_defaults_of_run(Arguments arguments) {
  const auto own_queue = environment("KITE_QUEUE");
  if (!own_queue) return arguments;
  if (!queue_choice(arguments).is_given()) arguments.add("--queue", {*own_queue});
  std::error_code missing;
  const bool is_own =
      std::filesystem::equivalent(ops::find_queue(queue_choice(arguments)), *own_queue, missing);
  const auto seq = environment("KITE_SEQ");
  if (seq && is_own && !arguments.has("--after") && !arguments.has("--since"))
    arguments.add("--after", {*seq});
  return arguments;
}

}  // namespace

Command wait_command() {
  Command command = command_for({"wait", event_line, [](json::View result) {
                                   return result["event"].has_value() ? 0 : kFailed;
                                 }});
  command.run = [wait = command.run](const Arguments& arguments) {
    return wait(with_defaults_of_run(arguments));
  };
  return command;
}

}  // namespace kite::cli
