#pragma once

#include <cstddef>
#include <string_view>

/// Finding where a value ends, without reading it. Each gives all of `text` if it never does.
namespace kite::json {

/// `text` starts with a quote.
std::size_t string_token_length(std::string_view text);

/// `text` starts with a bracket or a brace.
std::size_t container_length(std::string_view text);

}  // namespace kite::json
