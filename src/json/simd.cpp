// The one file that includes simdjson, whose header is slow to compile.
#include <simdjson.h>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "json/check.hpp"

namespace kite::json {
namespace {

/// simdjson's tree takes several times the size of the text, and keeps that memory.
constexpr std::size_t kMaxFastPathBytes = 512 * kKiB;

/// AVX2 where there is a choice: on AMD's Zen 4, simdjson 3.0 minifies far slower with AVX-512.
const simdjson::implementation& choose_minifier() {
  const auto& available = simdjson::get_available_implementations();
  const simdjson::implementation* avx2 = available["haswell"];
  if (avx2 != nullptr && avx2->supported_by_runtime_system()) return *avx2;
  return *available.detect_best_supported();
}

/// `to` needs room for the text and simdjson's padding. Gives the length, unless it is no JSON.
std::optional<std::size_t> minify_into(char* to, std::string_view text) {
  static const simdjson::implementation& minifier = choose_minifier();
  std::size_t length = 0;
  const auto error = minifier.minify(reinterpret_cast<const std::uint8_t*>(text.data()),
                                     text.size(), reinterpret_cast<std::uint8_t*>(to), length);
  return error == simdjson::SUCCESS ? std::optional(length) : std::nullopt;
}

}  // namespace

std::optional<SyntaxError> check(std::string_view text) {
  // simdjson refuses some valid JSON and gives no position, so only its "yes" is final.
  thread_local simdjson::dom::parser parser(kMaxFastPathBytes);
  if (!text.empty() && text.size() <= kMaxFastPathBytes &&
      parser.parse(text.data(), text.size()).error() == simdjson::SUCCESS) {
    return std::nullopt;
  }
  return check_grammar(text);
}

bool is_utf8(std::string_view text) { return simdjson::validate_utf8(text.data(), text.size()); }

void append_minified(std::string& to, std::string_view text) {
  const std::size_t start = to.size();
  to.resize(start + text.size() + simdjson::SIMDJSON_PADDING);
  const auto length = minify_into(&to[start], text);
  if (!length) throw Error("cannot minify text that is not JSON");
  to.resize(start + *length);
}

std::string minify(std::string_view text) {
  std::string minified;
  append_minified(minified, text);
  return minified;
}

bool is_minified(std::string_view text) {
  if (text.size() > kMaxFastPathBytes) return false;
  thread_local std::string scratch;
  scratch.resize(std::max(scratch.size(), text.size() + simdjson::SIMDJSON_PADDING));
  return minify_into(scratch.data(), text) == text.size();
}

}  // namespace kite::json
