#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "manifest/setting.hpp"

namespace kite {

struct Document;

/// Turns rising offsets in a text into `line:column`. Columns count characters, as editors do.
class LineCounter {
 public:
  explicit LineCounter(std::string_view text) : text_(text) {}

  std::string advance_to(std::size_t offset);

 private:
  std::string_view text_;
  std::size_t at_ = 0;
  std::size_t line_ = 1;
  std::size_t column_ = 1;
};

enum class Severity { warning, error };

struct Diagnostic {
  Severity severity;
  std::size_t offset;
  std::string path;
  std::string message;
  /// `message` is a whole line about another file.
  bool is_foreign = false;
};

/// All that is wrong with one file.
class Diagnostics {
 public:
  void add(Diagnostic diagnostic) { all_.push_back(std::move(diagnostic)); }
  void error(const Setting& at, std::string message) {
    add({Severity::error, at.offset(), at.path(), std::move(message)});
  }
  void warn(const Setting& at, std::string message) {
    add({Severity::warning, at.offset(), at.path(), std::move(message)});
  }

  std::size_t count(Severity severity) const;
  const std::vector<Diagnostic>& all() const { return all_; }

  /// `kite.json:3:12: error: sink.type: ...`, in the order of the file.
  std::vector<std::string> lines(const Document& document) const;

 private:
  std::vector<Diagnostic> all_;
};

}  // namespace kite
