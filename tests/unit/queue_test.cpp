#include <map>

#include "base/files.hpp"
#include "engine/admission.hpp"
#include "queue/deliveries.hpp"
#include "queue/events.hpp"
#include "queue/outcomes.hpp"
#include "queue/sinks.hpp"
#include "tests/unit/support/events.hpp"
#include "tests/unit/support/fake_clock.hpp"
#include "tests/unit/support/property.hpp"

namespace kite::test {
namespace {

using namespace std::chrono_literals;
using Seqs = std::vector<Seq>;

/// A real queue file. Times count from `kStart`.
class QueueRig {
 public:
  /// Opens the file as a new run of kite would. `members` are the manifest's.
  void start(std::string_view members = "") {
    const Manifest manifest = manifest_with(members);
    retention = manifest.retention();
    rules = {manifest.build_pipeline(), retention.max_size};
    if (transaction_) transaction_->commit();
    transaction_.reset();
    file.reset();
    const std::string path = folder_.path() + "/queue.db";
    file = std::make_unique<queue::Queue>(path, queue::Lock::try_take(path).value());
    file->use_clocks([this] { return queue::Timeline::Reading{kStart + now + skew, now}; });
    // One for the whole run, because a sync for each step would be most of the tests' time.
    transaction_ = std::make_unique<queue::Transaction>(*file);
    queue::register_sinks(*file, {{"default", "stdout"}});
  }

  Admitted offer(const Texts& events, Millis at = 0s) {
    now = at;
    Batch arrivals;
    for (const std::string& bytes : events) arrivals.emplace_back(Arrival{bytes, "test"});
    return admit(*file, rules, arrivals, kStart + at + skew);
  }

  Receipt receipt_for(const std::string& event, Millis at = 0s) {
    return offer({event}, at).receipts.at(0);
  }

  Texts new_events(std::size_t count) {
    Texts events(count);
    for (std::string& event : events) event = event_text(std::to_string(++last_id_));
    return events;
  }

  /// Whether a new event with this `data` goes on to the sink.
  bool passes(std::string_view data, Millis at = 0s, std::string_view type = "com.github.push",
              std::string_view source = "/a") {
    const std::string event = event_text(std::to_string(++last_id_), data, type, source);
    return receipt_for(event, at).status == Status::ready;
  }

  void settle(Seq seq, Status status, Millis at = 0s) {
    now = at;
    queue::apply_updates(*file, "default", {{seq, status, 1, "", kStart + at + skew}});
  }

  queue::Sweep sweep(Millis at, std::size_t max_count = 100) {
    now = at;
    return queue::sweep(*file, retention, max_count);
  }

  Seqs stored() {
    Seqs all;
    for (auto rows = file->query("SELECT seq FROM events ORDER BY seq"); rows.next();) {
      all.push_back(rows.integer(0));
    }
    REQUIRE_EQ(file->size(), all.size());
    return all;
  }

 private:
  TemporaryFolder folder_;
  int last_id_ = 0;

 public:
  Millis now{0};
  /// How far the time of day has been set ahead.
  Millis skew{0};
  AdmissionRules rules;
  queue::Retention retention;
  std::unique_ptr<queue::Queue> file;

 private:
  std::unique_ptr<queue::Transaction> transaction_;
};

std::string dedup(std::string_view key, std::string_view strategy = "keep_first") {
  return fmt::format(R"("scoring": {{"dedup": {{"window": "5m", "key": [{}], "strategy": "{}"}}}})",
                     key, strategy);
}

TEST_CASE_FIXTURE(QueueRig, "dedup: keep_first measures the window from the event it let pass") {
  start(dedup(R"("ref")", "keep_first"));
  const char* const data = R"({"ref":"main"})";
  CHECK(passes(data, 0min));
  CHECK_FALSE(passes(data, 5min - 1ms));
  CHECK(passes(data, 5min));
  CHECK_FALSE(passes(data, 9min));
}

TEST_CASE_FIXTURE(QueueRig, "dedup: with keep_last each duplicate starts the window again") {
  start(dedup(R"("ref")", "keep_last"));
  const char* const data = R"({"ref":"main"})";
  CHECK(passes(data, 0min));
  for (Millis at = 4min; at <= 60min; at += 4min) CHECK_FALSE(passes(data, at));
  CHECK(passes(data, 65min));
}

TEST_CASE("dedup: keys have separate windows, which outlive restarts and the events themselves") {
  for_all(4, [](Random& random) {
    for (const std::string strategy : {"keep_first", "keep_last"}) {
      const std::string members = dedup(R"("n")", strategy) + R"(, "queue": {"retention": "0s"})";
      QueueRig rig;
      std::map<std::size_t, Millis> window_ends;
      Millis now = 0s;
      for (int step = 0; step < 100; ++step) {
        if (step % 50 == 0) rig.start(members);
        now += std::chrono::minutes(random.below(3));
        const std::size_t key = random.below(4);
        const bool expected = now >= window_ends[key];
        if (expected || strategy == "keep_last") window_ends[key] = now + 5min;
        INFO(strategy, ", step ", step);
        REQUIRE_EQ(rig.passes(fmt::format(R"({{"n":{}}})", key), now), expected);
        for (const Seq seq : rig.stored()) rig.settle(seq, Status::delivered, now);
        rig.sweep(now);
      }
    }
  });
}

TEST_CASE_FIXTURE(QueueRig, "dedup: what makes two keys equal") {
  SUBCASE("the whole source, and the type with its action in either spelling") {
    start(dedup(R"("source", "type")"));
    CHECK(passes(R"({"action":"opened"})", 0s, "com.github.issues", "/a"));
    CHECK(passes(R"({"action":"closed"})", 0s, "com.github.issues", "/a"));
    CHECK(passes(R"({"action":"opened"})", 0s, "com.github.issues", "/b"));
    CHECK_FALSE(passes("{}", 0s, "com.github.issues.opened", "/a"));
  }
  SUBCASE("a fallback stands for the field") {
    start(dedup(R"("ref", "actor")"));
    CHECK(passes(R"({"ref":"x","sender":{"login":"ann"}})"));
    CHECK_FALSE(passes(R"({"pull_request":{"head":{"ref":"x"}},"user":{"login":"ann"}})"));
  }
  SUBCASE("fields do not run together, and a missing one equals nothing") {
    start(dedup(R"("a", "b")"));
    CHECK(passes(R"({"a":"x","b":"yz"})"));
    CHECK(passes(R"({"a":"xy","b":"z"})"));
    CHECK(passes(R"({"a":"x"})"));
    CHECK(passes(R"({"a":"x"})"));
  }
}

TEST_CASE_FIXTURE(QueueRig, "dedup windows and retention keep their length when the clock jumps") {
  start(dedup(R"("n")", "keep_first"));
  constexpr Millis kYear = 365 * 24h;
  SUBCASE("ahead") { skew = kYear; }
  SUBCASE("back") { skew = -kYear; }
  CHECK(passes(R"({"n":1})", 0s));
  settle(1, Status::failed, 1s);
  skew = -skew;
  CHECK_FALSE(passes(R"({"n":1})", 2s));
  CHECK_EQ(sweep(3s).removed_dead_letters, Seqs{});
  start(dedup(R"("n")", "keep_first"));
  CHECK_EQ(sweep(4s).removed_dead_letters, Seqs{});
  CHECK(passes(R"({"n":1})", 6min));
  CHECK_EQ(sweep(31 * 24h).removed_dead_letters, Seqs{1});
}

TEST_CASE_FIXTURE(QueueRig, "admit: a redelivery is not stored again, and revives a dead letter") {
  start(dedup(R"("type")"));
  const std::string event = event_text("a");
  const auto admitted = offer({event, event});
  CHECK_EQ(admitted.receipts.at(0).kind, Receipt::Kind::stored);
  CHECK_EQ(admitted.receipts.at(1).kind, Receipt::Kind::redelivered);

  SUBCASE("delivered") {
    settle(1, Status::delivered);
    start();
    CHECK_EQ(receipt_for(event).kind, Receipt::Kind::redelivered);
    CHECK_EQ(queue::status_of(*file, 1), Status::delivered);
  }
  SUBCASE("dead") {
    settle(1, Status::failed);
    CHECK_EQ(receipt_for(event).kind, Receipt::Kind::revived);
    CHECK_EQ(queue::status_of(*file, 1), Status::ready);
  }
  CHECK_EQ(stored(), Seqs{1});
}

TEST_CASE_FIXTURE(QueueRig, "admit: only the same source and id make a redelivery") {
  start();
  offer({event_text("bc", "{}", "t", "a"), event_text("c", "{}", "t", "ab"),
         event_text("bc", "{}", "t", "other"), event_text("bc", "1", "other", "a")});
  CHECK_EQ(stored(), Seqs{1, 2, 3});
}

TEST_CASE_FIXTURE(QueueRig,
                  "admit: an invalid event is a dead letter, an unsubscribed one is gone") {
  start(R"("subscriptions": [{"type": "ping"}])");
  const auto receipts = offer({"{", event_text("a", "{}", "other"), event_text("b")}).receipts;
  CHECK_EQ(receipts.at(0).kind, Receipt::Kind::invalid);
  CHECK_EQ(receipts.at(1).kind, Receipt::Kind::unsubscribed);
  CHECK_EQ(receipts.at(2).status, Status::ready);
  CHECK_EQ(stored(), Seqs{1, 2});
  CHECK_EQ(queue::status_of(*file, 1), Status::failed);
}

TEST_CASE_FIXTURE(QueueRig, "admit: at max_size") {
  start(R"("queue": {"max_size": 3})");
  const Texts first = new_events(3);
  offer(first);
  SUBCASE("waiting events stay, and the sink at fault is named") {
    queue::set_trouble(*file, "default", "refused");
    const Admitted admitted = offer({first[0], event_text("new"), first[1]});
    CHECK_EQ(admitted.receipts.size(), 1);
    CHECK_EQ(
        admitted.blocked_by,
        R"(the queue is at its max_size of 3, with events waiting for sink "default" (refused))");
    CHECK_EQ(stored(), Seqs{1, 2, 3});
  }
  SUBCASE("the oldest finished event gives way, before any dead letter") {
    settle(1, Status::failed, 1s);
    settle(2, Status::delivered, 2s);
    settle(3, Status::delivered, 3s);
    offer(new_events(1), 4s);
    CHECK_EQ(stored(), Seqs{1, 3, 4});
  }
  SUBCASE("a dead letter gives way when nothing else can") {
    for (const Seq seq : {1, 2, 3}) settle(seq, Status::failed);
    CHECK_EQ(offer(new_events(1)).removed_dead_letters, Seqs{1});
    CHECK(offer(new_events(1)).receipts.empty());
    rules.is_overdue = true;
    CHECK_EQ(offer(new_events(1)).removed_dead_letters, Seqs{2});
    CHECK_EQ(stored(), Seqs{3, 4, 5});
  }
}

TEST_CASE_FIXTURE(QueueRig, "admit: an event that had to wait is no duplicate of itself") {
  start(dedup(R"("id")") + R"(, "queue": {"max_size": 1})");
  const Texts events = new_events(2);
  REQUIRE_EQ(offer(events).receipts.size(), 1);
  settle(1, Status::delivered);
  CHECK_EQ(receipt_for(events[1]).status, Status::ready);
}

TEST_CASE_FIXTURE(QueueRig, "sweep: each status has its time, counted from settling") {
  start(R"("filters": {"drop": [{"type": "noise"}]})");
  offer(new_events(3));
  offer({event_text("filtered", "{}", "noise")});
  settle(2, Status::delivered, 1h);
  settle(3, Status::failed, 1h);
  constexpr Millis kWeek = 7 * 24h;
  constexpr Millis kMonth = 30 * 24h;

  CHECK(sweep(kWeek - 1ms).next_in == 1ms);
  CHECK_EQ(stored(), Seqs{1, 2, 3, 4});
  CHECK(sweep(kWeek).next_in == 1h);
  CHECK_EQ(stored(), Seqs{1, 2, 3});
  CHECK_EQ(sweep(kMonth).removed_dead_letters, Seqs{});
  CHECK_EQ(stored(), Seqs{1, 3});
  CHECK_EQ(sweep(kMonth + 1h).removed_dead_letters, Seqs{3});
  sweep(1000 * kMonth);
  CHECK_EQ(stored(), Seqs{1});
}

TEST_CASE_FIXTURE(QueueRig, "sweep: works in steps, leaves nothing behind, and frees no seq") {
  start();
  offer(new_events(3));
  for (const Seq seq : {1, 2, 3}) settle(seq, Status::delivered);
  CHECK_FALSE(sweep(1000h, 2).next_in);
  CHECK_EQ(stored(), Seqs{3});
  CHECK(sweep(1000h, 2).next_in);
  CHECK_EQ(file->integer("SELECT count(*) FROM payloads"), 0);
  CHECK_EQ(file->integer("SELECT count(*) FROM deliveries"), 0);
  start();
  CHECK_EQ(receipt_for(event_text("next")).seq, 4);
}

TEST_CASE_FIXTURE(QueueRig, "admit: an event that gives way in its own batch leaves no delivery") {
  start(R"("queue": {"max_size": 32})");
  rules.pipeline =
      Manifest::parse(R"({"name": "test", "sink": {"type": "stdout", "importance": "high"},
      "filters": {"drop": [{"type": "com.example.ping"}]}})",
                      "kite.json")
          .build_pipeline();
  Texts events = new_events(40);
  events.front() = event_text("below the threshold", "{}", "other");
  offer(events);
  CHECK_EQ(stored().front(), 9);
  CHECK_EQ(file->integer("SELECT count(*) FROM deliveries"), 0);
}

TEST_CASE_FIXTURE(QueueRig, "a parked delivery waits again once its sink is of another type") {
  start();
  offer(new_events(1));
  queue::save_progress(*file, "default", 1, "a note");
  queue::apply_updates(*file, "default", {{.seq = 1, .status = Status::ready, .is_parked = true}});
  const auto waiting = [&] {
    return file->integer("SELECT count(*) FROM deliveries WHERE hold = {none}");
  };
  CHECK_FALSE(queue::release_retyped(*file, {{"default", "stdout"}}));
  CHECK_EQ(waiting(), 0);
  CHECK(queue::release_retyped(*file, {{"default", "exec"}}));
  CHECK_EQ(waiting(), 1);
  CHECK_EQ(queue::read_progress(*file, "default", 1), "");
}

TEST_CASE_FIXTURE(QueueRig, "withdraw: what a sink has begun on stays, and is named") {
  start();
  offer(new_events(2));
  queue::save_progress(*file, "default", 2, "a note");
  const queue::Withdrawal result = queue::withdraw(*file, {1, 2}, "test", std::nullopt);
  CHECK_EQ(result.begun, Seqs{2});
  CHECK_EQ(stored(), Seqs{2});
}

TEST_CASE_FIXTURE(QueueRig, "withdraw: a revived dead letter stays, even before it is routed") {
  start();
  const Texts events = new_events(3);
  offer(events);
  settle(1, Status::failed);
  CHECK(receipt_for(events[0]).kind == Receipt::Kind::revived);
  queue::route_afresh(*file, 2);
  queue::withdraw(*file, {1, 2, 3}, "test", std::nullopt);
  CHECK_EQ(stored(), Seqs{1, 2});
}

TEST_CASE_FIXTURE(QueueRig, "an event is stored again if damage has undone its id's erasure") {
  start();
  const Texts events = new_events(1);
  offer(events);
  start();
  queue::withdraw(*file, {1}, "test", std::nullopt);
  file->digests().save();
  file->run("UPDATE digest_journal SET checksum = checksum + 1 WHERE total = 2");
  start();
  REQUIRE(file->digests().find(queue::Digest::of_identity("/example", "1")));
  CHECK(receipt_for(events[0]).kind == Receipt::Kind::stored);
  CHECK(receipt_for(events[0]).kind == Receipt::Kind::redelivered);
  CHECK_EQ(stored(), Seqs{2});
}

TEST_CASE_FIXTURE(QueueRig, "sweep: a lowered max_size removes finished events only") {
  start();
  const Texts events = new_events(4);
  offer(events);
  settle(2, Status::failed);
  settle(3, Status::delivered);
  start(R"("queue": {"max_size": 1})");
  sweep(0s);
  CHECK_EQ(stored(), Seqs{1, 2, 4});
  CHECK(receipt_for(events[2]).kind == Receipt::Kind::redelivered);
}

}  // namespace
}  // namespace kite::test
