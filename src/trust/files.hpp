#pragma once

#include <string>

#include "manifest/document.hpp"

/// Where the two sides of a comparison find their manifest and the files that it names.
namespace kite::trust {

/// Named files are looked for beside the manifest first, so that a trusted copy can have its own.
/// Where that gives the very file that kite would run, it warns that a change there goes unseen.
FileReader base_files(const std::string& manifest_path);

/// From the working directory, as kite would run it; failing that, beside the manifest.
/// Two files that differ are refused, because the one that goes unread might be the one that runs.
FileReader candidate_files(const std::string& manifest_path);

/// As they were at a revision of the git repository that holds each, from the same two places.
FileReader files_in_git(const std::string& revision, const std::string& manifest_path);

}  // namespace kite::trust
