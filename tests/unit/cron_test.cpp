#include "tests/unit/support/cron_rig.hpp"
#include "tests/unit/support/doctest.hpp"
#include "tests/unit/support/quiet_log.hpp"

namespace kite::test {
namespace {

using namespace std::chrono_literals;

constexpr Instant kMidnight = std::chrono::sys_days(2030y / 1 / 1);

struct Rig {
  Rig() { cron.jump_to(kMidnight); }

  /// The slots that have fired since the last call, as minutes after kMidnight.
  std::string slots() {
    std::string text;
    for (const CronRig::Firing& firing : std::exchange(cron.fired, {})) {
      const std::string time = json::View(firing.event)["time"].text();
      const auto slot = Schedule::once(time, "UTC").next_after(Instant()).value_or(Instant());
      text += fmt::format("{}{}", text.empty() ? "" : " ", (slot - kMidnight) / 1min);
    }
    return text;
  }

  void restart_at(Instant instant, std::string_view key, std::string_view when) {
    cron.source.reset();
    cron.jump_to(instant);
    cron.start(key, when);
  }

  QuietLog quiet;
  CronRig cron;
};

TEST_CASE_FIXTURE(Rig, "cron: a restart repeats no slot, and missed slots fire as the last one") {
  cron.start("cron", "*/10 * * * *");
  cron.timers.advance(20min);
  CHECK(slots() == "10 20");
  restart_at(kMidnight + 20min, "cron", "*/10 * * * *");
  CHECK(slots() == "");
  restart_at(kMidnight + 24h * 365 + 15min, "cron", "*/10 * * * *");
  REQUIRE(cron.fired.size() == 1);
  const json::View data = json::View(cron.fired[0].event)["data"];
  CHECK(data["last_fired_at"].text() == format_time(kMidnight + 20min));
  CHECK(data["fired_at"].text() == format_time(cron.now()));
  cron.timers.advance(5min);
  CHECK(slots() == "525610 525620");
}

TEST_CASE_FIXTURE(Rig, "cron: the first slot is made up for, even if none had fired") {
  cron.start("cron", "@hourly");
  restart_at(kMidnight + 61min, "cron", "@hourly");
  CHECK(slots() == "60");
}

TEST_CASE_FIXTURE(Rig, "cron: a crash before the note hands in the same id again") {
  cron.stores_at_once = false;
  cron.start("cron", "@hourly");
  cron.timers.advance(61min);
  restart_at(cron.now(), "cron", "@hourly");
  REQUIRE(cron.fired.size() == 2);
  CHECK(json::View(cron.fired[0].event)["id"].text() ==
        json::View(cron.fired[1].event)["id"].text());
}

TEST_CASE_FIXTURE(Rig, "cron: slots behind a pause, a slow disk or a suspend fire as one") {
  cron.start("cron", "* * * * *");
  cron.source->set_paused(true);
  cron.timers.advance(10min);
  CHECK(slots() == "");
  cron.stores_at_once = false;
  cron.source->set_paused(false);
  cron.timers.advance(10min);
  CHECK(slots() == "10");
  cron.stores_at_once = true;
  cron.store();
  cron.timers.settle();
  CHECK(slots() == "20");
  cron.jump_to(kMidnight + 99min);
  cron.timers.advance(1min);
  CHECK(slots() == "100");
  cron.source->close();
  cron.timers.advance(10min);
  CHECK(slots() == "");
}

TEST_CASE_FIXTURE(Rig, "cron: a changed expression or zone has missed nothing") {
  cron.start("cron", "@daily");
  restart_at(kMidnight + 90min, "cron", "@hourly");
  cron.timers.advance(30min);
  CHECK(slots() == "120");
  cron.jump_to(kMidnight + 10h);
  cron.start("cron", "@hourly", "Europe/Paris");
  CHECK(slots() == "");
}

TEST_CASE_FIXTURE(Rig, "cron: a clock that is set back repeats nothing") {
  cron.start("cron", "@hourly");
  cron.timers.advance(2h);
  CHECK(slots() == "60 120");
  SUBCASE("while kite runs") { cron.jump_to(kMidnight); }
  SUBCASE("while it is stopped") { restart_at(kMidnight, "cron", "@hourly"); }
  cron.timers.advance(3h);
  CHECK(slots() == "180");
}

TEST_CASE_FIXTURE(Rig, "cron: a clock that was far ahead does not silence the schedule") {
  cron.jump_to(kMidnight + 24h * 365);
  cron.start("cron", "@hourly");
  SUBCASE("put right while kite runs") { cron.jump_to(kMidnight); }
  SUBCASE("put right while it is stopped") { restart_at(kMidnight, "cron", "@hourly"); }
  cron.timers.advance(2h);
  CHECK(slots() == "60 120");
}

TEST_CASE_FIXTURE(Rig, "run_at fires once for each time, however it is spelt") {
  cron.start("run_at", "2030-01-01 02:00", "Europe/Paris");
  cron.timers.advance(59min);
  CHECK(slots() == "");
  cron.timers.advance(48h);
  CHECK(slots() == "60");
  restart_at(kMidnight, "run_at", "2030-01-01T00:00:00-01:00");
  cron.timers.advance(2h);
  CHECK(slots() == "");
  restart_at(cron.now(), "run_at", "2030-01-01T00:30:00Z");
  CHECK(slots() == "30");
}

TEST_CASE_FIXTURE(Rig, "run_at in the past fires once, even before 1970") {
  for (const std::string_view time : {"2020-01-01T00:00:00.250Z", "1960-01-01T00:00:00Z"}) {
    cron.start("run_at", time);
    cron.start("run_at", time);
    CHECK(std::exchange(cron.fired, {}).size() == 1);
  }
}

}  // namespace
}  // namespace kite::test
