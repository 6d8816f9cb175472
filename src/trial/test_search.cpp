#include "trial/test_search.hpp"

#include <filesystem>
#include <set>

#include "base/files.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"

namespace kite {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxEntriesSearched = 100'000;

std::set<std::string> candidates_in(const std::string& folder) {
  std::set<std::string> files;
  std::size_t seen = 0;
  std::error_code error;
  for (fs::recursive_directory_iterator at(folder, error), end; !error && at != end;
       at.increment(error)) {
    if (++seen > kMaxEntriesSearched) {
      throw UsageError("{} holds more than {} files; name the folder of the tests", folder,
                       kMaxEntriesSearched);
    }
    const std::string name = to_lower(at->path().filename().native());
    std::error_code ignored;
    if (name.starts_with('.') || name == "node_modules") {
      at.disable_recursion_pending();
    } else if ((name.ends_with(".yaml") || name.ends_with(".yml") || name.ends_with(".json")) &&
               at->is_regular_file(ignored)) {
      files.insert(at->path().lexically_normal());
    }
  }
  if (error) throw UsageError("cannot search {}: {}", folder, error.message());
  return files;
}

/// A folder's JSON files are mostly fixtures, which may be large, or broken on purpose.
bool may_hold_a_test(const std::string& path) {
  if (!to_lower(path).ends_with(".json")) return true;
  const std::string text = read_text_file(path, kMaxEventBytes);
  return (contains(text, "\"apiVersion\"") || contains(text, "\"kind\"")) &&
         contains(text, "\"spec\"");
}

class Search {
 public:
  explicit Search(const PinReader& read_pin) : read_pin_(read_pin) {}

  void add(const std::string& path) {
    std::error_code ignored;
    if (!fs::is_directory(path, ignored)) {
      collect_errors([&] { add_file(path, true); });
      return;
    }
    for (const std::string& file : candidates_in(path)) {
      collect_errors([&] {
        if (may_hold_a_test(file)) add_file(file, false);
      });
    }
  }

  FoundTests found;
  std::vector<std::string> errors;

 private:
  void collect_errors(const std::function<void()>& work) {
    try {
      work();
    } catch (const Error& error) {
      errors.emplace_back(error.what());
    }
  }

  void add_file(const std::string& path, bool is_named) {
    std::error_code ignored;
    if (!visited_.insert(fs::absolute(path, ignored).lexically_normal()).second) return;
    std::vector<Document> documents = parse_documents(path, read_settings_file(path));
    if (is_named && documents.empty())
      throw DocumentError("{}:1:1: error: the file holds no test", path);
    const bool takes_all =
        is_named && std::none_of(documents.begin(), documents.end(), is_meant_as_test);
    for (Document& document : documents) {
      if (!takes_all && !is_meant_as_test(document)) continue;
      collect_errors([&] {
        const Checked file = check_document(std::move(document), test_type());
        found.warnings.insert(found.warnings.end(), file.warnings.begin(), file.warnings.end());
        found.tests.push_back(read_test(file, read_pin_));
      });
    }
  }

  const PinReader& read_pin_;
  std::set<std::string> visited_;
};

}  // namespace

FoundTests find_tests(const std::vector<std::string>& paths, const PinReader& read_pin) {
  Search search(read_pin);
  for (const std::string& path : paths) {
    if (!file_exists(path)) throw UsageError("no tests were found: there is no {}", path);
    search.add(path);
  }
  if (!search.errors.empty()) throw DocumentError("{}", join(search.errors, "\n"));
  if (search.found.tests.empty()) {
    throw UsageError("no tests were found in {}; a test is a YAML or JSON file with \"kind: Test\"",
                     join(paths, ", "));
  }
  return std::move(search.found);
}

}  // namespace kite
