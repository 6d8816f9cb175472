#pragma once

#include "manifest/option.hpp"
#include "pipeline/pipeline.hpp"

/// A Kora `Operation` file as an enrichment hook.
namespace kite {

Type operation_type();

/// Gives `hook` the operation's command, input, output and retries.
void apply_operation(Hook& hook, const Setting& operation);

}  // namespace kite
