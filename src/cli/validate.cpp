#include "base/files.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"
#include "cli/manifest_flags.hpp"
#include "cli/output.hpp"
#include "json/build.hpp"
#include "manifest/grants.hpp"

namespace kite::cli {
namespace {

/// Missing ones are no errors here, because the manifest may be meant for another machine.
std::vector<std::string> warnings_of(const Manifest& manifest) {
  std::vector<std::string> warnings = manifest.warnings();
  for (const std::string_view need : {"required", "optional"}) {
    const Setting& names = manifest.file().root["env"][need];
    const std::vector<std::string> missing = missing_variables(names);
    if (missing.empty()) continue;
    warnings.push_back(fmt::format("{}: warning: {}: not set here: {}",
                                   manifest.file().place_of(names), names.path(),
                                   join(missing, ", ")));
  }
  return warnings;
}

int validate(const Arguments& arguments) {
  const std::string path = manifest_path(arguments);
  if (!arguments.has("--json")) {
    const Manifest manifest = load_as_asked(arguments, path);
    const std::vector<std::string> warnings = warnings_of(manifest);
    for (const std::string& warning : warnings) write_all(STDERR_FILENO, warning + "\n");
    print(fmt::format("{} is valid{}.\n", printable(path),
                      warnings.empty() ? "" : ", with " + plural(warnings.size(), "warning")));
    return 0;
  }
  json::Array diagnostics;
  bool is_valid = false;
  try {
    const Manifest manifest = load_as_asked(arguments, path);
    for (const std::string& warning : warnings_of(manifest)) diagnostics.add(warning);
    is_valid = true;
  } catch (const UsageError& error) {
    for (const std::string_view line : split(error.what(), '\n')) diagnostics.add(line);
  }
  print_json(json::Object().add("valid", is_valid).add("diagnostics", diagnostics).text());
  return is_valid ? 0 : kWrongUsage;
}

}  // namespace

Command validate_command() {
  return {"validate",
          "Check a manifest, without connecting or running anything",
          {manifest_flag(), serve_flag(), json_flag()},
          validate};
}

}  // namespace kite::cli
