#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/command.hpp"

namespace kite::cli {

inline Flag json_flag() { return {"--json", "", "Print JSON"}; }

/// Writes to stdout. A reader that has left is no error.
void print(std::string_view text);
void print_json(std::string_view json);

using Row = std::vector<std::string>;

/// Lines up the columns. Cells are made safe for a terminal, and cut at 200 bytes except in the
/// last column.
std::string table(std::vector<Row> rows);

}  // namespace kite::cli
