#include <map>

#include "base/crypto.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "queue/queue.hpp"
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
  CHECK_GT(file->integer("SELECT sum(entries) FROM digest_runs").value(), 50'000);
  CHECK_LT(file->integer("SELECT sum(length(changes)) / 32 FROM digest_journal").value(),
           262'144 + 21'000);
}

TEST_CASE("expiry removes old dedup keys from the runs, and no identity") {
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

  CHECK(file->digests().erase_dedup_keys_before(Instant(Millis(1000))));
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

std::int64_t stored_entries(queue::Queue& file) {
  return file.integer("SELECT sum(length(entries)) / 32 FROM digest_parts").value_or(0);
}

TEST_CASE("a bucket's runs agree with a map, through merges, expiry and restarts") {
  std::int64_t most_runs = 0;
  for_all(6, [&](Random& random) {
    const TemporaryFolder folder;
    const auto file = open_queue(folder.path() + "/queue.db");
    queue::Transaction transaction(*file);
    // With few places, many digests share one, and some differ only in `low`.
    const std::size_t places = random.one_in(2) ? 7 : 100'000;
    const auto digest_in_bucket = [places](std::size_t key) {
      return queue::Digest{
          static_cast<std::int64_t>(key * 31 % places * (0xFFFFFFU / (places - 1)) << 33U),
          digest_of(key).low};
    };
    constexpr std::size_t kKeys = 3000;
    std::map<queue::Digest, queue::DigestEntry> model;
    for (Seq turn = 0; turn < 60; ++turn) {
      std::map<queue::Digest, queue::DigestEntry> changes;
      for (std::size_t left = random.below(random.one_in(10) ? 2000 : 100); left > 0; --left) {
        const queue::Digest digest = digest_in_bucket(random.below(kKeys));
        const Seq seq = random.one_in(6) ? queue::DigestEntry::kErased : turn;
        changes[digest] = model[digest] = {digest, {seq, Instant(Millis(random.below(1000)))}};
      }
      std::vector<queue::DigestEntry> sorted;
      sorted.reserve(changes.size());
      for (const auto& change : changes) sorted.push_back(change.second);
      queue::DigestRuns runs = queue::DigestRuns::load(*file).front();
      runs.add(sorted);
      if (random.one_in(20)) {
        const Instant cutoff(Millis(random.below(300)));
        runs.erase_before(cutoff);
        std::erase_if(model, [&](const auto& one) { return one.second.value.at < cutoff; });
      }
      most_runs = std::max(most_runs, file->integer("SELECT count(*) FROM digest_runs").value());
      REQUIRE_EQ(stored_entries(*file), runs.size());
      for (int look = 0; look < 200; ++look) {
        const queue::Digest digest = digest_in_bucket(random.below(kKeys));
        const auto found = runs.find(digest);
        REQUIRE_EQ(found ? found->value.seq : queue::DigestEntry::kErased,
                   model.contains(digest) ? model[digest].value.seq : queue::DigestEntry::kErased);
      }
    }
  });
  CHECK_GT(most_runs, 3);
  CHECK_LT(most_runs, 20);
}

TEST_CASE("a queue that turns over keeps an index of its size, and an emptied one none") {
  constexpr std::uint64_t kLive = 4000;
  constexpr std::uint64_t kStep = 500;
  const TemporaryFolder folder;
  const auto file = open_queue(folder.path() + "/queue.db");
  std::int64_t most = 0;
  for (std::uint64_t first = 0; first < 11 * kLive; first += kStep) {
    queue::Transaction transaction(*file);
    for (std::uint64_t key = first; key < first + kStep; ++key) {
      if (key < 10 * kLive) file->digests().put(digest_of(key), {1});
      if (key >= kLive) file->digests().erase(digest_of(key - kLive));
    }
    file->digests().save();
    file->digests().drop_journal();
    transaction.commit();
    most = std::max(most, stored_entries(*file));
  }
  CHECK_GE(most, kLive);
  CHECK_LE(most, 2 * kLive);
  CHECK_EQ(stored_entries(*file), 0);
}

/// Fills runs, not only the journal.
void put_all(queue::Queue& file, std::uint64_t first, std::uint64_t end,
             const std::function<queue::Digest(std::uint64_t)>& digest) {
  queue::Transaction transaction(file);
  for (std::uint64_t key = first; key < end; ++key)
    file.digests().put(digest(key), {1, Instant(Millis(key))});
  file.digests().save();
  file.digests().drop_journal();
  transaction.commit();
}

TEST_CASE("a damaged part forgets only its own entries, even after a merge") {
  const TemporaryFolder folder;
  const auto file = open_queue(folder.path() + "/queue.db");
  const auto in_one_bucket = [](std::uint64_t key) {
    return queue::Digest{
        static_cast<std::int64_t>(static_cast<std::uint64_t>(digest_of(key).high) >> 7U),
        digest_of(key).low};
  };
  put_all(*file, 0, 1000, in_one_bucket);
  file->run(
      "UPDATE digest_parts SET entries = CAST(x'FFFFFFFFFFFFFF01' || substr(entries, 9) AS BLOB) "
      "WHERE id = (SELECT min(id) FROM digest_parts)");
  put_all(*file, 1000, 6000, in_one_bucket);
  CHECK_EQ(file->integer("SELECT count(*) FROM digest_runs"), 1);
  std::size_t forgotten = 0;
  for (std::uint64_t key = 0; key < 6000; ++key)
    forgotten += file->digests().find(in_one_bucket(key)) ? 0U : 1U;
  CHECK_EQ(forgotten, 63);
}

TEST_CASE("a damaged commit in the journal is forgotten, not misread") {
  const TemporaryFolder folder;
  const std::string path = folder.path() + "/queue.db";
  auto file = open_queue(path);
  for (const std::uint64_t key : {1U, 2U, 3U}) {
    queue::Transaction transaction(*file);
    file->digests().put(digest_of(key), {7});
    transaction.commit();
  }
  file->run(
      "UPDATE digest_journal SET changes = CAST(substr(changes, 1, 16) || x'08' || "
      "substr(changes, 18) AS BLOB) WHERE total = 2");
  file.reset();
  file = open_queue(path);
  CHECK(file->digests().find(digest_of(1)));
  CHECK_FALSE(file->digests().find(digest_of(2)));
  CHECK(file->digests().find(digest_of(3)));
}

TEST_CASE("many dedup keys expire in several steps") {
  const TemporaryFolder folder;
  const auto file = open_queue(folder.path() + "/queue.db");
  put_all(*file, 0, 80'000, [](std::uint64_t key) {
    return queue::Digest{digest_of(key).high & INT64_MAX, digest_of(key).low};
  });
  const queue::Transaction transaction(*file);
  int steps = 1;
  while (!file->digests().erase_dedup_keys_before(Instant(Millis(30'000))) && steps < 10) ++steps;
  CHECK_EQ(steps, 3);
  CHECK_EQ(stored_entries(*file), 50'000);
}

TEST_CASE("the index is stored as the format says") {
  const TemporaryFolder folder;
  const auto file = open_queue(folder.path() + "/queue.db");
  queue::Transaction transaction(*file);
  file->digests().put(queue::Digest::of_identity("/a", "1"), {7, Instant(Millis(0x0102))});
  file->digests().save();
  file->digests().drop_journal();
  queue::Rows rows = file->query(
      "SELECT bucket, id, digest_parts.entries, checksum FROM digest_runs, digest_parts");
  REQUIRE(rows.next());
  // From `printf 2:/a1 | sha256sum`.
  CHECK_EQ(rows.integer(0), 73);
  CHECK_EQ(rows.integer(1), 0x163167a);
  CHECK_EQ(to_hex(rows.view(2)),
           "90c8f291f42cc6c8dcbc7554f3f3a5ba"
           "0700000000000000"
           "0201000000000000");
  CHECK_EQ(rows.as<std::uint64_t>(3), 0x856bbdfa4b8247e0U);
}

}  // namespace
}  // namespace kite::test
