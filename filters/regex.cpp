#include "filters/regex.hpp"

#include <re2/re2.h>

#include "base/error.hpp"

namespace kite {

Regex::Regex(const std::string& pattern)
    : compiled_(std::make_shared<const RE2>(pattern, RE2::Quiet)) {
  if (!compiled_->ok()) throw Error("the pattern is malformed: {}", compiled_->error());
}

bool Regex::found_in(std::string_view text) const {
  return RE2::PartialMatch({text.data(), text.size()}, *compiled_);
}

}  // namespace kite
