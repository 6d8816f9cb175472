#include "trust/files.hpp"

#include <filesystem>

#include "base/files.hpp"
#include "base/limits.hpp"
#include "base/log.hpp"
#include "base/utf8.hpp"
#include "io/child.hpp"

namespace kite::trust {
namespace {

namespace fs = std::filesystem;

constexpr Millis kGitPatience{30'000};

std::string beside(const std::string& manifest_path, const std::string& path) {
  return path == manifest_path ? path : (fs::path(manifest_path).parent_path() / path).native();
}

Exit run_git(std::vector<std::string> arguments) {
  Loop loop;
  std::optional<Exit> exit;
  const Child git(loop, {.arguments = std::move(arguments), .max_output_bytes = kMaxManifestBytes},
                  [&](Exit ended) {
                    exit = std::move(ended);
                    loop.stop();
                  });
  const auto deadline = loop.timer([&] { loop.stop(); });
  deadline->start(kGitPatience);
  loop.run();
  if (!exit) throw UsageError("git did not answer within {}", format_duration(kGitPatience));
  return *exit;
}

Exit git_blob(const std::string& revision, const std::string& path) {
  // The file's own folder may have gone since.
  std::error_code ignored;
  const fs::path whole = fs::absolute(path, ignored).lexically_normal();
  fs::path folder = whole.parent_path();
  while (!fs::is_directory(folder, ignored) && folder.has_relative_path())
    folder = folder.parent_path();
  return run_git({"git", "-C", folder, "cat-file", "blob",
                  revision + ":./" + whole.lexically_relative(folder).native()});
}

}  // namespace

FileReader base_files(const std::string& manifest_path) {
  return [manifest_path](const std::string& path) {
    const std::string own = beside(manifest_path, path);
    const std::string chosen = file_exists(own) ? own : path;
    std::error_code ignored;
    if (path != manifest_path && fs::equivalent(chosen, path, ignored)) {
      log::warn(
          "{} has no copy of its own of {}, so a change made to that file before now goes unseen",
          manifest_path, path);
    }
    return read_settings_file(chosen);
  };
}

FileReader candidate_files(const std::string& manifest_path) {
  return [manifest_path](const std::string& path) {
    const std::string own = beside(manifest_path, path);
    std::string text = read_settings_file(file_exists(path) ? path : own);
    if (own != path && file_exists(own) && read_settings_file(own) != text) {
      throw UsageError("{} and {} differ, and either may be meant: remove one, or change folder",
                       path, own);
    }
    return text;
  };
}

FileReader files_in_git(const std::string& revision, const std::string& manifest_path) {
  if (revision.empty() || revision.starts_with('-'))
    throw UsageError("--base takes a git revision, such as HEAD");
  return [revision, manifest_path](const std::string& path) {
    Exit git = git_blob(revision, path);
    if (!git.succeeded() && !git.output_too_large && beside(manifest_path, path) != path)
      git = git_blob(revision, beside(manifest_path, path));
    if (git.output_too_large)
      throw UsageError("{} at {} is larger than the limit of {} MiB", path, revision,
                       kMaxManifestBytes / kMiB);
    if (!git.succeeded()) throw UsageError("git cannot give {} at {}", path, revision);
    TextDecoder decoder;
    std::string text = decoder.feed(git.output);
    return text += decoder.finish();
  };
}

}  // namespace kite::trust
