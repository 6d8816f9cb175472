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

std::vector<std::string> Arguments::all(const std::string& flag) const {
  return has(flag) ? given_.at(flag) : std::vector<std::string>();
}

Flag manifest_flag() { return {"--manifest", "FILE", "The manifest (default: kite.json)"}; }

std::string manifest_path(const Arguments& arguments) {
  return arguments.text("--manifest").value_or("kite.json");
}

void as_usage(const std::string& flag, const std::function<void()>& parse) {
  try {
    parse();
  } catch (const Error& error) {
    throw UsageError("{}: {}", flag, error.what());
  }
}

}  // namespace kite::cli
