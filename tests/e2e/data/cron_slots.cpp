// Each line of stdin is a JSON list: an expression, a zone, a start in milliseconds and a count.
// The answer lists the times at which a cron source fired on an injected clock, or is an error's
// text.

#include <iostream>

#include "base/error.hpp"
#include "tests/unit/support/cron_rig.hpp"

namespace kite::test {
namespace {

std::string firings_for(json::View request) {
  const std::string expression = request.at(0).text();
  const std::string zone = request.at(1).text();
  const Schedule schedule = Schedule::cron(expression, zone);
  CronRig rig;
  rig.jump_to(Instant(Millis(request.at(2).unsigned_integer().value_or(0))));
  rig.start("cron", expression, zone);
  json::Array times;
  for (std::size_t count = 0; count < request.at(3).unsigned_integer(); ++count) {
    // The source looks at the clock every minute, which over years would take too long.
    const Instant next = schedule.next_after(rig.now()).value_or(rig.now());
    rig.jump_to(std::max(rig.now(), next - std::chrono::minutes(3)));
    rig.timers.advance_until([&] { return rig.fired.size() > count; });
    rig.timers.settle();
    times.add(rig.fired[count].at.time_since_epoch().count());
  }
  return times.text();
}

}  // namespace
}  // namespace kite::test

int main() {
  for (std::string line; std::getline(std::cin, line);) {
    try {
      std::cout << kite::test::firings_for(kite::json::View(line)) << '\n';
    } catch (const std::exception& error) {
      std::cout << kite::json::quote(error.what()) << '\n';
    }
  }
}
