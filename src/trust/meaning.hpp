#pragma once

#include <string>
#include <vector>

#include "manifest/option.hpp"

/// A setting, seen together with its declaration.
namespace kite::trust {

/// Which of its two types an `either` has; any other type itself.
const Type& actual_type(const Type& type, const Setting& setting);

/// Null unless `type` has variants.
const Variant* variant_of(const Type& type, const Setting& setting);

/// An object's options, or a variant's with the common ones.
std::vector<const Option*> options_of(const Type& type, const Setting& setting);

/// An object's members that no option declares.
std::vector<json::Child> unknown_members(const Type& type, const Setting& setting);

/// A text that two settings share if they mean the same, whatever their layout, spelling, aliases,
/// stated defaults and prose. It covers the files that they name.
std::string meaning_of(const Type& declared, const Setting& setting);

/// `sha256:` and the hex digest of the value's canonical JSON.
std::string hash_of(json::View value);

}  // namespace kite::trust
