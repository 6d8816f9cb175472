#include "base/files.hpp"
#include "base/text.hpp"
#include "json/scan.hpp"
#include "queue/queue.hpp"
#include "tests/unit/support/events.hpp"
#include "tests/unit/support/property.hpp"

namespace kite::test {
namespace {

/// Spread over every bucket, and over both kinds of digest.
queue::Digest digest_of(std::uint64_t number) {
  return {static_cast<std::int64_t>(number * 0x9E3779B97F4A7C15U),
          static_cast<std::int64_t>(number * 0xC2B2AE3D27D4EB4FU)};
}

std::unique_ptr<queue::Queue> open_queue(const std::string& path) {
  auto file = std::make_unique<queue::Queue>(path, queue::Lock::try_take(path).value());
  file->run_script("PRAGMA synchronous = OFF");
  return file;
}

TEST_CASE("the digest index agrees with a map, through merges, rollbacks and restarts") {
  constexpr std::size_t kKeys = 150'000;
  constexpr Seq kAbsent = -1;
  const TemporaryFolder folder;
  const std::string path = folder.path() + "/queue.db";
  auto file = open_queue(path);
  Random random(seed());
  std::vector<Seq> model(kKeys, kAbsent);
  const auto stored = [&](std::size_t key) {
    const auto found = file->digests().find(digest_of(key));
    return found ? found->seq : kAbsent;
  };

  std::size_t wrong = 0;
  // More than twice round all the buckets.
  for (std::size_t saved = 0; saved < 600'000;) {
    std::vector<Seq> changed = model;
    const std::size_t count = random.one_in(3) ? random.below(5) : random.below(20'000);
    {
      queue::Transaction transaction(*file);
      for (std::size_t step = 0; step < count; ++step) {
        const std::size_t key = random.below(kKeys);
        if (step % 4 == 0 && stored(key) != changed[key]) ++wrong;
        changed[key] = random.one_in(4) ? kAbsent : static_cast<Seq>(random.below(1000));
        changed[key] == kAbsent ? file->digests().erase(digest_of(key))
                                : file->digests().put(digest_of(key), {changed[key]});
      }
      if (random.one_in(40)) file->digests().drop_journal();
      if (!random.one_in(8)) {
        transaction.commit();
        model = std::move(changed);
        saved += count;
      }
    }
    if (random.one_in(8)) {
      file.reset();
      file = open_queue(path);
    }
  }
  file.reset();
  file = open_queue(path);
  for (std::size_t key = 0; key < kKeys; key += 3) wrong += stored(key) != model[key] ? 1U : 0U;
  CHECK_EQ(wrong, 0);
  CHECK_GT(file->integer("SELECT count(*) FROM digests").value(), 50'000);
  CHECK_LT(file->integer("SELECT sum(length(changes)) / 32 FROM digest_journal").value(),
           262'144 + 21'000);
}

TEST_CASE("expiry removes old dedup keys from the table, and no identity") {
  const TemporaryFolder folder;
  const auto file = open_queue(folder.path() + "/queue.db");
  const auto identity = queue::Digest::of_identity("/a", "1");
  const auto old_key = queue::Digest::of_dedup_key(std::string(16, '\xF0'));
  const auto live_key = queue::Digest::of_dedup_key(std::string(16, '\x01'));
  queue::Transaction filling(*file);
  file->digests().put(identity, {1});
  file->digests().put(old_key, {2, Instant(Millis(999))});
  file->digests().put(live_key, {3, Instant(Millis(1000))});
  for (int change = 0; change < 262'144; ++change) file->digests().erase(digest_of(1));
  filling.commit();

  file->digests().erase_dedup_keys_before(Instant(Millis(1000)));
  CHECK(file->digests().find(identity));
  CHECK_FALSE(file->digests().find(old_key));
  CHECK(file->digests().find(live_key));
}

TEST_CASE("dropping the journal frees its space and forgets nothing") {
  const TemporaryFolder folder;
  const std::string path = folder.path() + "/queue.db";
  auto file = open_queue(path);
  for (const std::uint64_t key : {1U, 2U}) {
    queue::Transaction transaction(*file);
    file->digests().put(digest_of(key), {7});
    CHECK_EQ(file->digests().drop_journal(), key == 2);
    transaction.commit();
  }
  CHECK_EQ(file->integer("SELECT sum(length(changes)) FROM digest_journal"), 0);
  file.reset();
  file = open_queue(path);
  CHECK(file->digests().find(digest_of(1)));
  CHECK(file->digests().find(digest_of(2)));
}

TEST_CASE("an identity does not depend on where the source ends and the id begins") {
  CHECK(queue::Digest::of_identity("/a", "bc") != queue::Digest::of_identity("/ab", "c"));
}

std::string random_rule(Random& random) {
  Texts members;
  const auto maybe = [&](std::string_view name, std::initializer_list<const char*> values) {
    if (random.one_in(2)) members.push_back(fmt::format(R"("{}": {})", name, random.pick(values)));
  };
  maybe("source", {R"("github")", R"("/a")", R"("/*")", R"("!/b")", R"("{x,y}")"});
  maybe("type", {R"("com.github.push")", R"("*.opened")", R"("com.x.*")",
                 R"("com.github.push.opened")", R"("!com.x.y")"});
  maybe("actor", {R"("bot[1]")", R"("bot\\[1\\]")", R"("b*")", R"("")", R"("ann")"});
  maybe("ref", {R"("r/**")", R"("r/a")", R"("?")", R"("!r/*")"});
  members.push_back(fmt::format(
      R"("where": {{"data.v": {}}})",
      random.pick({"1", "null", R"("a.b")", R"({"eq": [1.0]})", R"({"in": [10e-1, "ab", null]})",
                   R"({"in": []})", R"({"ne": 1})", R"({"glob": "a*"})", R"({"glob": "!a*"})",
                   R"({"glob": "1"})", R"({"regex": "^a.$"})", R"({"regex": ""})",
                   R"({"regex": "ru"})", R"({"contains": "."})", R"({"contains": "ab"})",
                   R"({"contains": ""})", R"({"contains": 1})", R"({"gt": 0})",
                   R"({"exists": false})"})));
  if (random.one_in(4)) members.pop_back();
  return "{" + (members.empty() ? R"("actor": "z")" : join(members, ", ")) + "}";
}

TEST_CASE("a long list of rules picks the same rule by its index as one by one") {
  std::size_t dropped = 0;
  for_all(60, [&](Random& random) {
    Texts rules(8 + random.below(20));
    for (std::string& rule : rules) rule = random_rule(random);
    const auto pipeline =
        manifest_with(R"("filters": {"drop": [)" + join(rules, ",") + "]}").build_pipeline();
    for (int round = 0; round < 40; ++round) {
      const std::string data =
          fmt::format(R"({{"action": "{}", "ref": "{}", "sender": {{"login": "{}"}}{}}})",
                      random.pick({"", "opened"}), random.pick({"", "r", "r/a", "r/a/b"}),
                      random.pick({"", "ann", "bot1", "bot[1]"}),
                      random.pick({"", R"(,"v":1)", R"(,"v":1.0)", R"(,"v":null)", R"(,"v":true)",
                                   R"(,"v":"ab")", R"(,"v":"a\u002eb")", R"(,"v":[1])",
                                   R"(,"v":["x","ab",""])", R"(,"v":{})", R"(,"v":"")"}));
      const EventPtr event =
          parse_event(event_text("1", data, random.pick({"com.github.push", "com.x.y", "z.opened"}),
                                 random.pick({"/a", "/b", "x"})));
      Passage indexed({.event = event});
      Passage one_by_one({.event = event});
      Trace trace;
      one_by_one.trace = &trace;
      run_stages(pipeline->before_hooks, indexed);
      run_stages(pipeline->before_hooks, one_by_one);
      INFO(event->bytes());
      REQUIRE_EQ(indexed.filtered_by, one_by_one.filtered_by);
      dropped += indexed.filtered_by.empty() ? 0U : 1U;
    }
  });
  CHECK_GT(dropped, 500);
}

TEST_CASE("a container's end is found wherever blocks, strings and escapes meet") {
  for_all(3000, [](Random& random) {
    std::string text = "[";
    for (std::size_t left = random.below(8); left > 0; --left) {
      text += random.pick({"{\"", "[\""}) + std::string(random.below(70), 'x') +
              random.several(3, {"]", "}", "[", "\\\"", "\\\\", "\xC3\xA9"}) +
              std::string(random.below(70), 'y') + "\"]";
    }
    text += "]";
    REQUIRE_EQ(json::container_length(text + random.several(90, {"]", "\"", " "})), text.size());
  });
}

}  // namespace
}  // namespace kite::test
