#pragma once

#include "manifest/option.hpp"

/// Warnings of rules that cannot do what they seem to. A rule that never matches filters in
/// silence.
namespace kite {

/// Outer spaces, a final period, look-alike letters, `*[bot]`, and capitals in a name that is
/// `usually_lower_case`.
void warn_of_slips(const Setting& pattern, bool usually_lower_case, Diagnostics& diagnostics);

/// For each `keep_only` rule that one `drop` rule wholly covers.
void warn_of_dropped(const Setting& keep_only, const Setting& drop, Diagnostics& diagnostics);

/// For a list in which the first entry whose `match` fits wins. An entry with a value for
/// `further_test`, if there is such a field, does not take all that it matches.
void warn_of_shadowed(const Setting& list, std::string_view further_test, Diagnostics& diagnostics);

}  // namespace kite
