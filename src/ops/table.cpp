#include "base/log.hpp"
#include "base/utf8.hpp"
#include "manifest/reader.hpp"
#include "ops/operation.hpp"

namespace kite::ops {

Operations edit_operations();
Operations listing_operations();
Operations loop_operations();
Operations rerun_operations();
Operations webhook_operations();
Operations pin_operations();
Operations replay_operations();
Operations report_operations();
Operations steering_operations();
Operations upkeep_operations();
Operations waiting_operations();

const Operation& operation_named(std::string_view name) {
  // Never freed: an abandoned operation may still run when the process ends.
  static const Operations& table = *new Operations([] {
    Operations all;
    for (const auto& part :
         {report_operations(), replay_operations(), steering_operations(), pin_operations(),
          loop_operations(), edit_operations(), upkeep_operations(), listing_operations(),
          rerun_operations(), webhook_operations(), waiting_operations()})
      all.insert(all.end(), part.begin(), part.end());
    return all;
  }());
  const auto found = std::ranges::find(table, name, &Operation::name);
  if (found == table.end())
    throw Error(R"(the running kite does not know the command "{}")", clip(name, 100));
  return *found;
}

Setting read_arguments(const Operation& operation, const std::string& object) {
  Diagnostics diagnostics;
  Setting checked = read_settings(object, types::strict_object("Arguments", operation.arguments),
                                  diagnostics, read_settings_file);
  for (const Diagnostic& fault : diagnostics.all()) {
    if (fault.severity == Severity::error) throw ArgumentError(fault.path, fault.message);
    log::plain(log::Level::warn, fmt::format("kite: warning: {}: {}", fault.path, fault.message));
  }
  return checked;
}

}  // namespace kite::ops
