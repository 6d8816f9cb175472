#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "manifest/setting.hpp"

namespace kite {

enum class Severity { warning, error };

struct Diagnostic {
  Severity severity;
  std::size_t offset;
  std::string path;
  std::string message;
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

  /// `kite.json:3:12: error: sink.type: ...`, in the order of the file.
  std::vector<std::string> lines(std::string_view file_name, std::string_view text) const;

 private:
  std::vector<Diagnostic> all_;
};

}  // namespace kite
