#include "cli/command.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace kite::cli {

std::optional<std::string> Arguments::text(const std::string& flag) const {
  if (!has(flag)) return std::nullopt;
  return given_.at(flag).back();
}

std::optional<std::uint64_t> Arguments::count(const std::string& flag) const {
  const auto given = text(flag);
  if (!given) return std::nullopt;
  if (const auto number = parse_count(*given); number && *number <= INT64_MAX) return number;
  throw UsageError("{}: expected a whole number, found \"{}\"", flag, *given);
}

std::optional<Millis> Arguments::duration(const std::string& flag) const {
  const auto given = text(flag);
  if (!given) return std::nullopt;
  if (const auto parsed = parse_duration(*given)) return parsed;
  throw UsageError("{}: expected a duration such as 30m or 7d, found \"{}\"", flag, *given);
}

std::size_t Arguments::index_of_choice(const std::string& flag,
                                       std::span<const std::string_view> names) const {
  const std::string given = text(flag).value_or("");
  const auto found = std::find(names.begin(), names.end(), to_lower(given));
  if (found != names.end()) return static_cast<std::size_t>(found - names.begin());
  throw UsageError("{}: expected one of {}, found \"{}\"", flag,
                   join({names.begin(), names.end()}, ", "), given);
}

Command root_command() {
  return {.name = "kite",
          .help = "Relays CloudEvents to your agent through a durable local queue.",
          .subcommands = {
              run_command(),
              {.name = "queue",
               .help = "Look into the local queue, also while kite runs",
               .subcommands = {queue_list_command(), queue_show_command(), queue_stats_command()}},
              reference_command(),
          }};
}

}  // namespace kite::cli
