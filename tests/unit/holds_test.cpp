#include <set>

#include "base/limits.hpp"
#include "tests/unit/support/lane_rig.hpp"
#include "tests/unit/support/property.hpp"

namespace kite::test {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kEventsPerRound = 40;
/// Three of them fill a page, and six are more than a lane holds in memory.
constexpr std::size_t kLargeBytes = 700 * kKiB;

/// An event's `data.a` and `data.b`. It lacks one that is 0.
using Fields = std::map<std::string, int>;

auto event_with(const Fields& fields, bool is_large) {
  static std::map<std::pair<Fields, bool>, decltype(Record::event)> parsed;
  auto& event = parsed[{fields, is_large}];
  if (!event) {
    std::string data = R"({"other":0)";
    for (const auto& [name, value] : fields) {
      if (value != 0) data += fmt::format(R"(,"{}":{})", name, value);
    }
    event = parse_event(event_text(std::string(is_large ? kLargeBytes : 1, 'x'), data + "}"));
  }
  return event;
}

/// A sink's options. A key is a field's name, or empty if the option is not set.
struct Mix {
  explicit Mix(Random& random)
      : concurrency(random.one_in(2) ? 1 : 2 + random.below(4)),
        order_key(random.pick({"", "a"})),
        debounce_key(random.pick({"", "", "a", "b"})),
        quiet(random.between(50, 1000)),
        max_wait(random.one_in(2) ? 0 : random.between(50, 2000)),
        rate_key(random.pick({"", "a", "b", "other"})),
        max(1 + random.below(3)),
        per(random.between(100, 5000)) {}

  std::string options() const {
    std::string text = fmt::format(
        R"("concurrency": {}, "retry": {{"max_attempts": 3, "multiplier": 1}})", concurrency);
    if (!order_key.empty()) text += fmt::format(R"(, "order_by": ["{}"])", order_key);
    if (!debounce_key.empty()) {
      text += fmt::format(R"(, "debounce": {{"key": ["{}"], "quiet": "{}ms", "max_wait": {}}})",
                          debounce_key, quiet.count(),
                          max_wait == 0ms ? "null" : fmt::format(R"("{}ms")", max_wait.count()));
    }
    if (!rate_key.empty()) {
      // Every event has the same `other`, as if there were no key.
      text += fmt::format(R"(, "rate_limit": {{"key": ["{}"], "max": {}, "per": "{}ms"}})",
                          rate_key, max, per.count());
    }
    return text;
  }

  std::size_t concurrency;
  std::string order_key;
  std::string debounce_key;
  Millis quiet;
  Millis max_wait;
  std::string rate_key;
  std::size_t max;
  Millis per;
};

/// One lane's life under random arrivals, verdicts, outages and restarts.
class Round {
 public:
  explicit Round(Random& random) : mix(random), random_(random), has_large_(random.one_in(2)) {
    rig_.read_time = Millis(random.below(20));
    rig_.commit_time = Millis(random.below(50));
    rig_.traits.sync_each_verdict = random.one_in(2);
  }

  const Mix mix;

  void run() {
    rig_.open(mix.options());
    while (rig_.rows.size() < kEventsPerRound || !rig_.lane->idle()) {
      REQUIRE_LT(rig_.clock.uptime(), 1h);
      while (rig_.rows.size() < kEventsPerRound && !random_.one_in(3)) arrive();
      rig_.clock.advance(Millis(random_.below(400)));
      if (random_.one_in(40)) down_until_ = rig_.clock.uptime() + Millis(random_.below(8000));
      if (random_.one_in(60)) restart();
      answer_one();
    }
    const std::size_t calls = rig_.calls.size();
    rig_.clock.advance(1h);
    REQUIRE_EQ(rig_.calls.size(), calls);
    REQUIRE(rig_.lane->idle());
  }

  void check_each_settled_once() const {
    for (const auto& entry : rig_.rows) {
      const Seq seq = entry.first;
      const Row& row = entry.second;
      INFO("#", seq);
      REQUIRE_EQ(row.times_settled, 1);
      const auto end = ends_.find(seq);
      REQUIRE_EQ(row.status, end == ends_.end() ? Status::filtered : end->second);
    }
  }

  void check_bursts() const {
    const std::set<Seq> superseded = superseded_by_arrival_times();
    for (const Seq seq : rig_.with_status(Status::filtered)) {
      REQUIRE_MESSAGE(superseded.contains(seq), "#", seq, " was the newest of its burst");
    }
    for (const Seq seq : superseded) {
      REQUIRE_MESSAGE(!ends_.contains(seq), "#", seq, " was not the newest of its burst");
    }
  }

  void check_order() const {
    // Bursts of one key end in order, but those of different keys need not.
    if (!mix.debounce_key.empty() && mix.debounce_key != mix.order_key) return;
    std::map<int, Seq> latest;
    for (const Seq seq : rig_.seen()) {
      if (const int key = key_of(seq, mix.order_key))
        REQUIRE_LE(std::exchange(latest[key], seq), seq);
    }
  }

  void check_rate() const {
    for (auto [key, times] : first_attempts_) {
      std::ranges::sort(times);
      for (std::size_t i = mix.max; key != 0 && i < times.size(); ++i) {
        REQUIRE_GE(times[i] - times[i - mix.max], mix.per);
      }
    }
  }

 private:
  /// 0 if it shares its key with no other event.
  int key_of(Seq seq, const std::string& field) const {
    if (field == "other") return 1;
    return field.empty() ? 0 : fields_.at(seq).at(field);
  }

  void arrive() {
    const Fields fields{{"a", random_.between(0, 3)}, {"b", random_.between(0, 2)}};
    fields_[rig_.add_parsed(event_with(fields, has_large_ && random_.one_in(2)))] = fields;
  }

  std::vector<std::size_t> open_calls() const {
    std::vector<std::size_t> open;
    std::set<int> keys;
    for (std::size_t i = 0; i < rig_.calls.size(); ++i) {
      if (rig_.calls[i].released) continue;
      open.push_back(i);
      const int key = key_of(rig_.calls[i].seqs.at(0), mix.order_key);
      REQUIRE_MESSAGE((key == 0 || keys.insert(key).second), "two of one key are under way");
    }
    REQUIRE_LE(open.size(), mix.concurrency);
    return open;
  }

  Verdict any_verdict() {
    if (rig_.clock.uptime() < down_until_) return Verdict::unavailable("down");
    if (random_.one_in(15)) return Verdict::rejected("never");
    return random_.one_in(4) ? Verdict::failed("not now") : Verdict::delivered();
  }

  void answer_one() {
    const std::vector<std::size_t> open = open_calls();
    if (open.empty()) return;
    const std::size_t index = open[random_.below(open.size())];
    const Call call = rig_.calls[index];
    const Seq seq = call.seqs.at(0);
    const Verdict verdict = any_verdict();
    REQUIRE_MESSAGE(!ends_.contains(seq), "#", seq, " came again after its end");
    if (verdict.kind != Verdict::Kind::unavailable) {
      REQUIRE_EQ(call.attempt, ++attempts_[seq]);
      if (call.attempt == 1) first_attempts_[key_of(seq, mix.rate_key)].push_back(call.at);
      if (verdict.kind == Verdict::Kind::rejected || call.attempt == 3) ends_[seq] = Status::failed;
      if (verdict.kind == Verdict::Kind::delivered) ends_[seq] = Status::delivered;
    }
    rig_.answer(index, verdict);
  }

  void restart() {
    rig_.lane->stop();
    rig_.lane->interrupt();
    rig_.clock.advance_until([this] { return rig_.lane->idle(); });
    rig_.open(mix.options());
  }

  std::set<Seq> superseded_by_arrival_times() const {
    struct Burst {
      Seq newest;
      Instant since;
      Instant last;
    };
    std::map<int, Burst> bursts;
    std::set<Seq> superseded;
    for (const auto& [seq, row] : rig_.rows) {
      const int key = key_of(seq, mix.debounce_key);
      if (key == 0) continue;
      const Instant at = row.record.received_at;
      const auto earlier = bursts.find(key);
      const bool joins = earlier != bursts.end() && at - earlier->second.last < mix.quiet &&
                         (mix.max_wait == 0ms || at - earlier->second.since < mix.max_wait);
      if (joins) superseded.insert(earlier->second.newest);
      bursts[key] = {seq, joins ? earlier->second.since : at, at};
    }
    return superseded;
  }

  Random& random_;
  bool has_large_;
  LaneRig rig_;
  Millis down_until_{0};
  std::map<Seq, Fields> fields_;
  std::map<Seq, unsigned> attempts_;
  std::map<Seq, Status> ends_;
  std::map<int, std::vector<Millis>> first_attempts_;
};

TEST_CASE("holds: any mix of order_by, debounce and rate_limit keeps the promise of each") {
  for_all(200, [](Random& random) {
    Round round(random);
    INFO(round.mix.options());
    round.run();
    round.check_each_settled_once();
    round.check_order();
    round.check_rate();
    round.check_bursts();
  });
}

}  // namespace
}  // namespace kite::test
