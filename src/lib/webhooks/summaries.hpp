#pragma once

#include <string>
#include <string_view>

#include "json/view.hpp"

/// Summaries that take more than a template. A template has them as `words.github` and
/// `words.stripe`.
namespace kite {

std::string github_summary(std::string_view event, const json::Index& data);
std::string stripe_summary(const json::Index& data);

}  // namespace kite
