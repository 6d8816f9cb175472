import assert from "node:assert/strict";
import { event } from "./support/events.mjs";
import { KITE, kiteCommand, runInput, startKite } from "./support/kite.mjs";
import { Program } from "./support/program.mjs";
import { startRelay } from "./support/relay.mjs";
import { wholeLines } from "./support/sandbox.mjs";
import { scenario, topic } from "./support/scenario.mjs";

// Logs at every level: a start, a delivery, a retry and a dead letter.
const NOISY = {
  sink: { type: "exec", command: '[ "$KITE_EVENT_ID" = good ]', retry: { max_attempts: 2, initial_interval: "1ms" } },
};
const EVENTS = [event("good"), event("bad")];

// Node has no datagram sockets in the Unix domain.
const SERVICE_MANAGER = `
import socket, sys
manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
manager.bind(sys.argv[1].replace("@", "\\0", 1))
print("bound", flush=True)
while True:
    print(manager.recv(4096).decode(), flush=True)
`;

topic("logging", () => {
  scenario("--log-level sets the lowest level that is written", async (box) => {
    for (const [args, levels] of [
      [["--log-level", "debug"], "DEBUG ERROR INFO WARN"],
      [[], "ERROR INFO WARN"],
      [["--log-level", "WARN"], "ERROR WARN"],
      [["--log-level=error"], "ERROR"],
    ]) {
      const { stderr } = await runInput(box, NOISY, EVENTS, { args });
      assert.equal([...new Set(wholeLines(stderr).map((line) => line.split(" ")[1]))].sort().join(" "), levels);
    }
  });

  scenario("--log-format json makes every line an object, manifest warnings too", async (box) => {
    const manifest = { ...NOISY, name: 'two\n"lines"', surprise: true };
    const { stderr } = await runInput(box, manifest, EVENTS, { args: ["--log-format", "json"] });
    const records = wholeLines(stderr).map((line) => JSON.parse(line));
    for (const record of records) assert.deepEqual(Object.keys(record), ["time", "level", "message"]);
    assert.ok(records.every(({ time }) => Date.parse(time) > 0));
    assert.ok(records.some(({ level, message }) => level === "warn" && message.includes("surprise")));
    assert.ok(records.some(({ message }) => message.startsWith(manifest.name)));
  });

  scenario("the flags go before or after any command, and cover its last error", async (box) => {
    for (const args of [
      ["--log-format", "json", "run"],
      ["queue", "list", "--log-format", "json"],
    ]) {
      assert.equal(JSON.parse((await kiteCommand(box, args)).stderr).level, "error");
    }
    for (const flag of ["--log-level", "--log-format"]) {
      const run = await kiteCommand(box, ["validate", flag, "loud"]);
      assert.equal(run.status, 2);
      assert.match(run.stderr, new RegExp(`${flag}: expected one of`));
    }
  });

  scenario("colour is for a terminal that can show it, unless NO_COLOR is set", async (box) => {
    const piped = await runInput(box, NOISY, EVENTS, { env: { TERM: "xterm" } });
    assert.ok(!piped.stderr.includes("\x1b"));
    for (const [env, flags, isColoured] of [
      [{}, "", true],
      [{ NO_COLOR: "" }, "", true],
      [{ NO_COLOR: "1" }, "", false],
      [{ TERM: "dumb" }, "", false],
      [{}, "--log-format json", false],
    ]) {
      const terminal = new Program(box, ["script", "-qec", `"$KITE" run --input input ${flags}`, "/dev/null"], {
        env: { KITE, TERM: "xterm", ...env },
      });
      await terminal.ended();
      assert.match(terminal.stdout, /dead letter/);
      assert.equal(terminal.stdout.includes("\x1b"), isColoured, JSON.stringify(env) + flags);
    }
  });

  for (const [kind, prefix] of Object.entries({ "a path": "", "an abstract name": "@" })) {
    scenario(`a service manager at ${kind} hears of the start and the stop, from kite alone`, async (box) => {
      const NOTIFY_SOCKET = prefix + box.path("notify");
      const manager = new Program(box, ["python3", "-c", SERVICE_MANAGER, NOTIFY_SOCKET], { env: process.env });
      await manager.printed(1);
      const relay = await startRelay(box);
      const sink = { type: "exec", command: 'echo "${NOTIFY_SOCKET-unset}"' };
      const kite = await startKite(box, relay, { sink }, { env: { NOTIFY_SOCKET } });
      assert.deepEqual(await manager.printed(2), ["bound", "READY=1"]);
      relay.publish(event("one"));
      assert.deepEqual(await kite.printed(1), ["unset"]);
      await kite.stop();
      assert.equal((await manager.printed(3))[2], "STOPPING=1");
    });
  }
});
