import assert from "node:assert/strict";
import fs from "node:fs";
import { event, idsOf, padding, rawEvent, series, textOf } from "./support/events.mjs";
import { runInput, startKite } from "./support/kite.mjs";
import { outputOf } from "./support/program.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { needsMounts, withMounts } from "./support/system.mjs";
import { until } from "./support/until.mjs";

const FILE = "events.jsonl";
const manifest = (options) => ({ sink: { type: "file", path: FILE, ...options } });

async function startWithOneEvent(box, path = FILE) {
  const relay = await startRelay(box);
  const kite = await startKite(box, relay, manifest({ path }));
  relay.publish(event("first"));
  await queue.reaches(box, "delivered", 1);
  return { relay, kite };
}

// Makes fdatasync and fsync fail, for what is under out/, while the file `no-sync` exists.
const FAILING_SYNC = `
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
static int sync_or_fail(long call, int fd) {
  char link[64], path[4096] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
  const char *name = readlink(link, path, sizeof path - 1) > 0 ? strrchr(path, '/') : "";
  if ((strcmp(name, "/out") && strcmp(name, "/${FILE}")) || access("no-sync", F_OK)) return syscall(call, fd);
  errno = EIO;
  return -1;
}
int fdatasync(int fd) { return sync_or_fail(SYS_fdatasync, fd); }
int fsync(int fd) { return sync_or_fail(SYS_fsync, fd); }
`;

async function withFailingSync(box) {
  box.write("sync.c", FAILING_SYNC);
  box.write("no-sync", "");
  await outputOf(box, ["cc", "-shared", "-fPIC", "sync.c", "-o", "sync.so"]);
  return { env: { LD_PRELOAD: box.path("sync.so"), ASAN_OPTIONS: "verify_asan_link_order=0" } };
}

topic("the file sink", () => {
  scenario("creates a private file, and appends one event a line over several runs", async (box) => {
    const events = [...series(600), event("large", padding(3_000_000))];
    assert.equal((await runInput(box, manifest(), events)).status, 0);
    assert.equal(box.mode(FILE), 0o600);
    fs.chmodSync(box.path(FILE), 0o640);
    assert.equal((await runInput(box, manifest(), [rawEvent("odd", '{\n "n": 1.50 }')])).status, 0);
    assert.deepEqual(box.lines(FILE), [...events.map(textOf), rawEvent("odd", '{"n":1.50}')]);
    assert.equal(box.mode(FILE), 0o640);
  });

  scenario("writes envelopes when asked", async (box) => {
    await runInput(box, manifest({ envelope: true }), series(1));
    const { seq, event: inside } = JSON.parse(box.read(FILE));
    assert.deepEqual([seq, inside], [1, event("e1")]);
  });

  scenario("a line that a crash tore does not swallow the next event", async (box) => {
    box.write(FILE, '{"whole":1}\n{"torn":');
    await runInput(box, manifest(), series(2));
    assert.deepEqual(box.lines(FILE), ['{"whole":1}', '{"torn":', ...series(2).map(textOf)]);
  });

  for (const [what, path, cause] of [
    ["in a missing folder", "missing/events", /cannot open missing\/events: No such file/],
    ["that is a folder", ".", /cannot open \.: Is a directory/],
    ["that is a named pipe", "pipe", /pipe: not a regular file/],
  ]) {
    scenario(`a path ${what} stops the start`, async (box) => {
      await outputOf(box, ["mkfifo", "pipe"]);
      const run = await runInput(box, manifest({ path }), series(1));
      assert.equal(run.status, 1);
      assert.match(run.stderr, cause);
    });
  }

  scenario("SIGHUP moves on to a new file at once, and no event is lost or repeated", async (box) => {
    const { relay, kite } = await startWithOneEvent(box);
    fs.renameSync(box.path(FILE), box.path("rotated"));
    relay.publish(...series(500));
    kite.child.kill("SIGHUP");
    await kite.logged(/reopened/);
    assert.equal(box.mode(FILE), 0o600);
    relay.publish(event("last"));
    await queue.reaches(box, "delivered", 502);
    assert.deepEqual(idsOf([...box.lines("rotated"), ...box.lines(FILE)]), ["first", ...idsOf(series(500)), "last"]);
    assert.equal(idsOf(box.lines(FILE)).at(-1), "last");
  });

  scenario("events wait while the file cannot be reopened", async (box) => {
    fs.mkdirSync(box.path("out"));
    const { relay, kite } = await startWithOneEvent(box, `out/${FILE}`);
    fs.renameSync(box.path("out"), box.path("old"));
    kite.child.kill("SIGHUP");
    await kite.logged(/will reopen .*No such file/);
    relay.publish(...series(3));
    await kite.logged(/unavailable.*No such file/);
    fs.mkdirSync(box.path("out"));
    await queue.reaches(box, "delivered", 4);
    assert.deepEqual(idsOf(box.lines(`out/${FILE}`)), ["e1", "e2", "e3"]);
  });

  for (const [what, change] of [
    ["deleted", fs.rmSync],
    ["emptied", fs.truncateSync],
  ]) {
    scenario(`a file that is ${what} starts again without a signal`, async (box) => {
      const { relay } = await startWithOneEvent(box);
      change(box.path(FILE));
      relay.publish(event("second"));
      await queue.reaches(box, "delivered", 2);
      assert.equal(box.read(FILE), `${textOf(event("second"))}\n`);
    });
  }

  scenario("after a short write the event is written again, whole, and uses no attempt", async (box) => {
    // The limit is on every file, so this one starts out larger than the queue will get.
    const [start, events] = [`${"x".repeat(8 << 20)}\n`, series(3)];
    box.write(FILE, start);
    const relay = await startRelay(box);
    const kite = await startKite(box, relay, manifest({ retry: { max_attempts: 1 } }));
    const limit = (bytes) => outputOf(box, ["prlimit", "--pid", String(kite.pid), `--fsize=${bytes}:`]);
    const [one, two, three] = events.map(textOf);
    await limit(start.length + one.length + 1 + 10);
    relay.publish(...events);
    await kite.logged(/unavailable.*File too large/);
    await queue.reaches(box, "delivered", 1);
    await limit("unlimited");
    await queue.reaches(box, "delivered", 3);
    assert.deepEqual(box.lines(FILE).slice(1), [one, two.slice(0, 10), two, three]);
  });

  scenario("a full disk makes events wait", needsMounts(), async (box) => {
    const relay = await startRelay(box);
    const wrapper = withMounts("mkdir out && mount -t tmpfs -o size=65536 tmpfs out");
    const kite = await startKite(box, relay, manifest({ path: `out/${FILE}` }), { wrapper });
    const inside = (name) => `/proc/${kite.pid}/root${box.path(`out/${name}`)}`;
    fs.writeFileSync(inside("filler"), Buffer.alloc(65536));
    relay.publish(...series(3));
    await kite.logged(/unavailable.*No space left/);
    fs.rmSync(inside("filler"));
    await queue.reaches(box, "delivered", 3);
    assert.equal(fs.readFileSync(inside(FILE), "utf8"), `${series(3).map(textOf).join("\n")}\n`);
  });

  scenario("a line that is written but not synced is not delivered", async (box) => {
    box.write(FILE, "earlier\n");
    const relay = await startRelay(box);
    const kite = await startKite(box, relay, manifest(), await withFailingSync(box));
    relay.publish(event("e1"));
    await kite.logged(/unavailable.*cannot sync/);
    await until(() => box.lines(FILE).length > 1);
    assert.equal((await queue.show(box, "e1")).status, "ready");
    box.remove("no-sync");
    await queue.reaches(box, "delivered", 1);
  });

  scenario("the folder of a new file is synced", async (box) => {
    fs.mkdirSync(box.path("out"));
    const run = await runInput(box, manifest({ path: "out/new" }), series(1), await withFailingSync(box));
    assert.equal(run.status, 1);
    assert.match(run.stderr, /cannot sync the folder of out\/new/);
  });
});
