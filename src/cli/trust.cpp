#include "cli/trust.hpp"

#include "base/log.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"
#include "cli/manifest_flags.hpp"
#include "cli/output.hpp"
#include "trust/diff.hpp"
#include "trust/files.hpp"

namespace kite::cli {
namespace {

std::string_view name_of(Power power) { return kPowerNames.at(static_cast<std::size_t>(power)); }

std::string describe(const trust::Report& report) {
  if (report.changes.empty()) return "No changes.\n";
  constexpr std::array<std::string_view, 3> kVerbs{"EXPANDS", "narrows", "neutral"};
  std::vector<Row> rows;
  rows.reserve(report.changes.size());
  for (const trust::Change& change : report.changes) {
    rows.push_back({std::string(kVerbs.at(static_cast<std::size_t>(change.direction))),
                    std::string(name_of(change.power)), change.resource + "#" + change.path,
                    change.summary});
  }
  return table(rows) +
         fmt::format("{}, {}, {} neutral. {}\n",
                     plural(report.count(Direction::expansion), "expansion"),
                     plural(report.count(Direction::narrowing), "narrowing"),
                     report.count(Direction::neutral),
                     report.requires_review() ? "This needs a review." : "Nothing new is allowed.");
}

trust::Report show_report(const Arguments& arguments) {
  const std::vector<std::string> paths = arguments.all("[FILE...]");
  const auto revision = arguments.text("--base");
  if (revision ? paths.size() > 1 : paths.size() != 2)
    throw UsageError("give BASE and CANDIDATE, or --base REV and at most one manifest");
  const std::string candidate_path = paths.empty() ? manifest_path(arguments) : paths.back();
  const Manifest base =
      revision
          ? load_as_asked(arguments, candidate_path, trust::files_in_git(*revision, candidate_path))
          : load_as_asked(arguments, paths.front(), trust::base_files(paths.front()));
  trust::Report report = trust::compare(
      base, load_as_asked(arguments, candidate_path, trust::candidate_files(candidate_path)));
  if (arguments.has("--json")) {
    print_json(report.to_json());
  } else {
    print(describe(report));
  }
  return report;
}

}  // namespace

Flag trusted_flag() {
  return {"--trusted", "FILE",
          "Refuse a start or a reload that allows more than this manifest does"};
}

std::function<Manifest()> within_trust(
    const Arguments& arguments, std::function<Manifest()> load,
    const std::function<Manifest(const std::string&, const FileReader&)>& load_base) {
  const auto path = arguments.text("--trusted");
  if (!path) return load;
  return [path = *path, base = load_base(*path, trust::base_files(*path)), load = std::move(load)] {
    Manifest candidate = load();
    std::string expansions;
    for (const trust::Change& change : trust::compare(base, candidate).changes) {
      if (change.direction != Direction::expansion) continue;
      expansions += "\n" + printable(fmt::format("  {}#{} ({}): {}", change.resource, change.path,
                                                 name_of(change.power), change.summary));
    }
    if (!expansions.empty())
      throw DocumentError("kite: the manifest expands on the trusted {}:{}", path, expansions);
    return candidate;
  };
}

Command trust_command() {
  const std::vector<Flag> flags{
      {"[FILE...]", "", "BASE and CANDIDATE; with --base, only the candidate"},
      {"--base", "REV", "Take the base from this git revision"},
      {"--manifest", "FILE", "With --base: the candidate (default: kite.json)"},
      serve_flag(),
      json_flag()};
  return {.name = "trust",
          .help = "Review what a change to a manifest allows",
          .subcommands = {{"diff", "List the changes", flags,
                           [](const Arguments& arguments) {
                             show_report(arguments);
                             return 0;
                           }},
                          {"check", "List the changes, and exit 1 if any allows more", flags,
                           [](const Arguments& arguments) {
                             return show_report(arguments).requires_review() ? kFailed : 0;
                           }}}};
}

}  // namespace kite::cli
