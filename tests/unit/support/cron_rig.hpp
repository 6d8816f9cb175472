#pragma once

#include <vector>

#include "engine/manifest.hpp"
#include "json/build.hpp"
#include "sources/cron.hpp"
#include "tests/unit/support/fake_clock.hpp"

namespace kite::test {

/// A CronSource named `tick`, with the test playing the clock, the queue and the rest of kite.
struct CronRig final : Clock, SourceHost, SourceStore {
  struct Firing {
    Instant at;
    std::string event;
  };

  Instant now() const override { return timers.now() + shift; }
  Millis uptime() const override { return timers.uptime(); }
  std::unique_ptr<Timer> timer(std::function<void()> callback) override {
    return timers.timer(std::move(callback));
  }
  /// As when the time of day is set, or the machine wakes up: no timer notices.
  void jump_to(Instant instant) { shift += instant - now(); }

  void submit(Arrival arrival) override {
    fired.push_back({now(), arrival.bytes});
    on_stored = std::move(arrival.on_stored);
    if (stores_at_once) store();
  }
  void store() { std::exchange(on_stored, {})({Receipt::Kind::stored}); }
  void source_changed() override {}

  void read_note(const std::string& /*source*/, std::function<void(std::string)> done) override {
    reading = timer([this, done = std::move(done)] { done(note); });
    reading->start(Millis(0));
  }
  void save_note(const std::string& /*source*/, std::string text) override {
    note = std::move(text);
  }

  /// Starts it, or starts it again on the same queue. `key` is `cron` or `run_at`.
  void start(std::string_view key, std::string_view when, std::string_view zone = "UTC") {
    const json::Object setting =
        json::Object().add("type", "cron").add(key, when).add("timezone", zone);
    const Manifest manifest = Manifest::parse(
        fmt::format(R"({{"name": "test", "sink": {{"type": "stdout"}}, "sources": [{}]}})",
                    setting.text()),
        "kite.json");
    source.emplace("tick", *manifest.sources().front().setting, *this, *this, *this);
    timers.settle();
  }

  FakeClock timers;
  Millis shift{0};
  std::string note;
  std::unique_ptr<Timer> reading;
  bool stores_at_once = true;
  std::function<void(const Receipt&)> on_stored;
  std::vector<Firing> fired;
  std::optional<CronSource> source;
};

}  // namespace kite::test
