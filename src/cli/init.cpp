#include <fcntl.h>

#include <filesystem>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/utf8.hpp"
#include "cli/output.hpp"
#include "json/build.hpp"

namespace kite::cli {
namespace {

// Without comments, so that any JSON tool can edit it.
constexpr std::string_view kStarter = R"({{
  "name": {},
  "filters": {{
    "drop": [
      {{ "source": "github", "type": "com.github.ping" }},
      {{ "source": "github", "actor": "*\\[bot\\]" }}
    ]
  }},
  "scoring": {{
    "rules": [
      {{
        "match": {{ "type": "com.github.push", "ref": "refs/heads/main" }},
        "importance": "high",
        "reason": "a push to main"
      }}
    ]
  }},
  "sink": {{ "type": "stdout" }}
}}
)";

int init(const Arguments& arguments) {
  const std::string path = manifest_path(arguments);
  std::string name = arguments.text("--name").value_or(std::filesystem::current_path().filename());
  if (name.empty()) name = "my-agent";
  const Fd file(open(path.c_str(),
                     O_WRONLY | O_CREAT | O_CLOEXEC | (arguments.has("--force") ? O_TRUNC : O_EXCL),
                     0666));
  if (!file && errno == EEXIST) throw Error("{} already exists; --force replaces it", path);
  const int error = file ? write_all(file.get(), fmt::format(kStarter, json::quote(name))) : errno;
  if (error != 0) throw Error("cannot write {}: {}", path, errno_text(error));
  print(fmt::format("Wrote {}. `kite reference` lists every key, and `kite run` starts it.\n",
                    printable(path)));
  return 0;
}

}  // namespace

Command init_command() {
  return {"init",
          "Write a starter manifest",
          {manifest_flag(),
           {"--name", "NAME", "Its name (default: the working directory's)"},
           {"--force", "", "Replace a file that is there"}},
          init};
}

}  // namespace kite::cli
