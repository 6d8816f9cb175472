#include "manifest/diagnostics.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/utf8.hpp"

namespace kite {

std::size_t Diagnostics::count(Severity severity) const {
  return static_cast<std::size_t>(std::count_if(
      all_.begin(), all_.end(), [&](const Diagnostic& one) { return one.severity == severity; }));
}

std::vector<std::string> Diagnostics::lines(std::string_view file_name,
                                            std::string_view text) const {
  std::vector<Diagnostic> sorted = all_;
  std::stable_sort(sorted.begin(), sorted.end(),
                   [](const Diagnostic& a, const Diagnostic& b) { return a.offset < b.offset; });
  std::vector<std::string> lines;
  std::size_t at = 0;
  std::size_t line = 1;
  std::size_t column = 1;
  for (const Diagnostic& one : sorted) {
    // Columns count characters, as editors do.
    while (at < std::min(one.offset, text.size())) {
      line += text[at] == '\n' ? 1U : 0U;
      column = text[at] == '\n' ? 1 : column + 1;
      at += std::max<std::size_t>(character_length(text.substr(at)), 1);
    }
    lines.push_back(printable(fmt::format("{}:{}:{}: {}: {}{}{}", file_name, line, column,
                                          one.severity == Severity::error ? "error" : "warning",
                                          one.path, one.path.empty() ? "" : ": ", one.message)));
  }
  return lines;
}

}  // namespace kite
