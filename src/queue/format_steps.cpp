// Statuses, levels and causes are the numbers of `Status`, `Importance` and `Cause`. Times are Unix
// milliseconds.

#include "queue/format_steps.hpp"

#include <fmt/format.h>

namespace kite::queue {
namespace {

constexpr const char* kFormat1 = R"sql(
-- The log: an LZ4 frame of each event's bytes as they arrived.
CREATE TABLE payloads(seq INTEGER PRIMARY KEY, body BLOB NOT NULL);

CREATE TABLE events(
  seq INTEGER PRIMARY KEY,
  is_valid INTEGER NOT NULL,
  id TEXT NOT NULL,
  source TEXT NOT NULL,
  type TEXT NOT NULL,
  origin TEXT NOT NULL,         -- the name of the manifest's source that brought it
  received_at INTEGER NOT NULL,
  status INTEGER NOT NULL,
  settled_at INTEGER NOT NULL,  -- retention reads it once the event is settled; 0 until its hooks end
  reason TEXT,                  -- why it never reached a sink's lane
  importance INTEGER,           -- NULL until it is scored
  score_reason TEXT,
  replayed INTEGER NOT NULL);   -- it was routed afresh, so debounce lets it by
CREATE INDEX events_by_status ON events(status, settled_at);

-- The last events that had to give way early, so that a redelivery of one is still known as such.
CREATE TABLE evicted(ordinal INTEGER PRIMARY KEY, high INTEGER NOT NULL, low INTEGER NOT NULL);

CREATE TABLE enrichments(seq INTEGER PRIMARY KEY, object TEXT NOT NULL);

CREATE TABLE sinks(name TEXT PRIMARY KEY, type TEXT NOT NULL, trouble TEXT) WITHOUT ROWID;

CREATE TABLE deliveries(
  seq INTEGER NOT NULL,
  sink TEXT NOT NULL,
  status INTEGER NOT NULL,
  attempts INTEGER NOT NULL DEFAULT 0,
  replayed INTEGER NOT NULL DEFAULT 0,
  reason TEXT,                  -- the last answer, or why it was filtered
  updated_at INTEGER NOT NULL,
  burst_since INTEGER,          -- when the debounced burst began that this is the newest of
  progress TEXT,                -- the sink's own note of how far it has come
  parked INTEGER NOT NULL DEFAULT 0,  -- it is ready, but waits for a person
  PRIMARY KEY(seq, sink)) WITHOUT ROWID;
CREATE INDEX deliveries_waiting ON deliveries(sink, seq) WHERE status = 2;

CREATE TABLE rate_uses(sink TEXT NOT NULL, key BLOB NOT NULL, at INTEGER NOT NULL, expires_at INTEGER NOT NULL);
CREATE INDEX rate_uses_by_expiry ON rate_uses(sink, expires_at);

-- What a relay sink has published, and how far each of its clients has acknowledged.
CREATE TABLE feed(
  sink TEXT, position INTEGER, seq INTEGER NOT NULL, at INTEGER NOT NULL,
  PRIMARY KEY(sink, position)) WITHOUT ROWID;
CREATE INDEX feed_by_seq ON feed(seq);
CREATE TABLE cursors(
  sink TEXT NOT NULL, reader TEXT NOT NULL, position INTEGER NOT NULL, used_at INTEGER NOT NULL,
  UNIQUE(sink, reader));

CREATE TABLE history(seq INTEGER NOT NULL, at INTEGER NOT NULL, text TEXT NOT NULL);
CREATE INDEX history_by_seq ON history(seq);

-- Identities and dedup keys, as `DigestIndex` keeps them. The journal has the newer word.
CREATE TABLE digest_runs(
  number INTEGER PRIMARY KEY, bucket INTEGER NOT NULL, entries INTEGER NOT NULL,
  erasures INTEGER NOT NULL, oldest INTEGER NOT NULL);
CREATE TABLE digest_parts(id INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, entries BLOB NOT NULL);
CREATE TABLE digest_journal(total INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, changes BLOB NOT NULL);

CREATE TABLE pins(
  name TEXT PRIMARY KEY, seq INTEGER NOT NULL, type TEXT NOT NULL, origin TEXT NOT NULL,
  pinned_at INTEGER NOT NULL, result TEXT NOT NULL, event TEXT NOT NULL);

CREATE TABLE state(owner TEXT, key BLOB, value BLOB NOT NULL, PRIMARY KEY(owner, key)) WITHOUT ROWID;
)sql";

constexpr const char* kFormat2 = R"sql(
-- With `reason`, these make a `Reason`.
ALTER TABLE events ADD cause INTEGER NOT NULL DEFAULT 0;
ALTER TABLE events ADD about INTEGER NOT NULL DEFAULT 0;
ALTER TABLE deliveries ADD cause INTEGER NOT NULL DEFAULT 0;
ALTER TABLE deliveries ADD about INTEGER NOT NULL DEFAULT 0;
ALTER TABLE pins ADD duplicate_of INTEGER;
UPDATE events SET cause = 1, about = {first} WHERE {is_duplicate};
UPDATE deliveries SET cause = 2 WHERE {is_below};
UPDATE pins SET duplicate_of = {pinned_first};

-- The event's `kiteidscope`, which is part of its identity.
ALTER TABLE events ADD id_scope TEXT NOT NULL DEFAULT '';
-- For search. `long_type` is the type with its action. They are NULL in rows from format 1.
ALTER TABLE events ADD hook TEXT;
ALTER TABLE events ADD actor TEXT;
ALTER TABLE events ADD long_type TEXT;
-- The number of a relay's replay, as `Published` has it: the one published, and the highest taken.
ALTER TABLE feed ADD replay INTEGER NOT NULL DEFAULT 0;
ALTER TABLE events ADD last_replay INTEGER NOT NULL DEFAULT 0;

-- Whose reader it is, which is empty for the relay's owner. After a rewind, the events up to `rewound_from`
-- are sent with the number `replay`. `is_connected` means something only while a kite runs.
ALTER TABLE cursors ADD key TEXT NOT NULL DEFAULT '';
ALTER TABLE cursors ADD is_connected INTEGER NOT NULL DEFAULT 0;
ALTER TABLE cursors ADD rewound_from INTEGER NOT NULL DEFAULT 0;
ALTER TABLE cursors ADD replay INTEGER NOT NULL DEFAULT 0;

-- How many deliveries to each sink have each status. Under the empty name, how many events have.
CREATE TABLE counts(sink TEXT, status INTEGER, count INTEGER NOT NULL, PRIMARY KEY(sink, status)) WITHOUT ROWID;
INSERT INTO counts {counted};

-- The queue's own time at a recent commit, and how far the time of day was ahead of it. Arrivals,
-- `settled_at`, `burst_since`, `due`, rate uses and dedup windows are in this time.
CREATE TABLE timeline(at INTEGER NOT NULL, lead INTEGER NOT NULL, boot TEXT, origin INTEGER);
ALTER TABLE events ADD lead INTEGER NOT NULL DEFAULT 0;  -- it arrived at received_at - lead

-- Nothing looks for ready events by their status, and most are ready only for a moment.
DROP INDEX events_by_status;
CREATE INDEX events_by_status ON events(status, settled_at) WHERE status != 2;

ALTER TABLE deliveries RENAME parked TO hold;
DROP INDEX deliveries_waiting;
CREATE INDEX deliveries_waiting ON deliveries(sink, hold, seq) WHERE status = 2;
CREATE INDEX deliveries_begun ON deliveries(sink) WHERE status = 2 AND progress IS NOT NULL;
CREATE INDEX deliveries_failed ON deliveries(seq) WHERE status = 4;

-- A delivery's place in the line of its key, at a debounce, an order or a rate limit.
CREATE TABLE lines(
  seq INTEGER, sink TEXT, gate INTEGER, key BLOB NOT NULL,
  place INTEGER NOT NULL,       -- 0 waits, 1 has passed, 2 has passed and is counted in rate_uses
  due INTEGER,                  -- when to look at this line again
  PRIMARY KEY(seq, sink, gate)) WITHOUT ROWID;
CREATE INDEX lines_by_key ON lines(sink, gate, key, place, seq);
CREATE INDEX lines_by_due ON lines(sink, gate, due) WHERE due IS NOT NULL;

DROP INDEX rate_uses_by_expiry;
ALTER TABLE rate_uses DROP expires_at;
ALTER TABLE rate_uses ADD seq INTEGER;
CREATE INDEX rate_uses_by_key ON rate_uses(sink, key, at);
CREATE INDEX rate_uses_by_time ON rate_uses(sink, at);

-- Attempts, as `RunRecord` has them. A plain success of a fast sink has no row.
CREATE TABLE runs(
  id INTEGER PRIMARY KEY, seq INTEGER NOT NULL, sink TEXT NOT NULL, state INTEGER NOT NULL,
  started INTEGER NOT NULL, duration INTEGER NOT NULL, status INTEGER, nanos INTEGER, tokens INTEGER,
  headers TEXT, errors TEXT, output TEXT);
CREATE INDEX runs_by_seq ON runs(seq, sink);
CREATE INDEX runs_under_way ON runs(sink, seq) WHERE state = 8;

-- A result, and the event whose attempt made it; or a resent copy, and its original.
CREATE TABLE results(seq INTEGER PRIMARY KEY, caused_by INTEGER NOT NULL);
CREATE INDEX results_by_cause ON results(caused_by);

-- `asked_at` is in the queue's own time. `is_approved` is NULL until a person decides.
CREATE TABLE approvals(
  seq INTEGER, sink TEXT, asked_at INTEGER NOT NULL, is_approved INTEGER, decided_at INTEGER, note TEXT,
  PRIMARY KEY(seq, sink)) WITHOUT ROWID;

-- What counts against a budget, summed over short spans that end at `at`, in the queue's own time.
CREATE TABLE spending(
  sink TEXT, at INTEGER, runs INTEGER NOT NULL, nanos INTEGER NOT NULL, tokens INTEGER NOT NULL,
  PRIMARY KEY(sink, at)) WITHOUT ROWID;
ALTER TABLE sinks ADD is_paused INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sinks ADD is_over_budget INTEGER NOT NULL DEFAULT 0;

-- What a sink remembers of each session. The rowid orders them by their last use.
CREATE TABLE sessions(sink TEXT NOT NULL, key BLOB NOT NULL, value TEXT NOT NULL, UNIQUE(sink, key));
)sql";

constexpr const char* kViewsOfFormat1 = R"sql(
CREATE TEMP VIEW events AS SELECT *, {is_duplicate} IS TRUE AS cause, {first} AS about,
  '' AS id_scope, 0 AS last_replay, 0 AS lead, NULL AS hook, NULL AS actor, NULL AS long_type FROM main.events;
CREATE TEMP VIEW cursors AS SELECT *, '' AS key, 0 AS is_connected FROM main.cursors;
CREATE TEMP VIEW feed AS SELECT *, 0 AS replay FROM main.feed;
CREATE TEMP VIEW deliveries AS SELECT *, iif({is_below}, 2, 0) AS cause, 0 AS about, parked AS hold FROM main.deliveries;
CREATE TEMP VIEW sinks AS SELECT *, 0 AS is_paused, 0 AS is_over_budget FROM main.sinks;
CREATE TEMP TABLE runs(id, seq, sink, state, started, duration, status, nanos, tokens, headers, errors, output);
CREATE TEMP TABLE results(seq, caused_by);
CREATE TEMP TABLE approvals(seq, sink, asked_at, is_approved, decided_at, note);
CREATE TEMP VIEW pins AS SELECT *, {pinned_first} AS duplicate_of FROM main.pins;
CREATE TEMP VIEW counts(sink, status, count) AS {counted};
)sql";

/// Format 1 had only sentences for reasons, and kept no counts.
std::string reading_format_1(const char* sql) {
  return fmt::format(
      fmt::runtime(sql),
      fmt::arg("is_duplicate", "(status = 5 AND reason GLOB 'scoring.dedup: a duplicate of #*')"),
      fmt::arg("first", "CAST(substr(reason, instr(reason, '#') + 1) AS INTEGER)"),
      fmt::arg("is_below", "(status = 5 AND reason GLOB 'importance * is below the sink''s *')"),
      fmt::arg("pinned_first",
               R"(iif(result GLOB '{"outcome":"filtered","reason":"scoring.dedup: *', )"
               "CAST(substr(result, instr(result, '#') + 1) AS INTEGER), NULL)"),
      fmt::arg("counted",
               "SELECT '', status, count(*) FROM main.events GROUP BY status UNION ALL "
               "SELECT sink, status, count(*) FROM main.deliveries GROUP BY sink, status"));
}

}  // namespace

const std::vector<FormatStep>& format_steps() {
  static const std::vector<FormatStep> steps{
      {kFormat1}, {reading_format_1(kFormat2), reading_format_1(kViewsOfFormat1)}};
  return steps;
}

}  // namespace kite::queue
