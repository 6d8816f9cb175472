// The programs that are measured. Each takes one serialised stream and returns its rate.

import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { startConsumer } from "./consumer.mjs";
import { startRelay } from "./relay.mjs";
import { withRun } from "./run.mjs";

async function eventsPerSecond(link, stream, finished) {
  const started = performance.now();
  link.send(stream.frames);
  await finished;
  return stream.count / ((performance.now() - started) / 1000);
}

export function peakMemoryMib(pid) {
  const [, kib] = /^VmHWM:\s*(\d+) kB$/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"));
  return Number(kib) / 1024;
}

export function measureBareLoop(stream, options) {
  return withRun(async (run) => {
    const relay = await startRelay(run);
    const { child, closed } = run.spawn(options.bare, [String(relay.port), String(stream.count)]);
    const report = once(createInterface({ input: child.stdout }), "line");

    const rate = await eventsPerSecond(await relay.link, stream, report);
    const [counted] = await report;
    const sent = `${stream.count} ${stream.messageBytes}`;
    if (counted !== sent) throw new Error(`the bare loop counted "${counted}" of "${sent}" messages and bytes`);
    await closed;
    return { rate };
  });
}

export function measureKite(stream, options) {
  return withRun(async (run) => {
    const home = run.makeFolder(options.dir);
    // A socket's path is limited to about 100 bytes, which a deep checkout would pass.
    const path = join(run.makeFolder(tmpdir()), "sink.sock");
    writeFileSync(join(home, "kite.json"), JSON.stringify({ name: "bench", sink: { type: "socket", path } }));

    const relay = await startRelay(run);
    const { child, closed } = run.spawn(options.kite, ["run", "--manifest", "kite.json", "--queue", "queue.db"], {
      cwd: home,
      env: {
        HOME: home,
        KITE_WS_URL: `ws://127.0.0.1:${relay.port}/ws`,
        KITE_API_KEY: "bench-key",
        KITE_TEAM_ID: "bench-team",
      },
    });
    const link = await relay.link;
    await link.handshake();
    const consumer = await startConsumer(run, path, stream.lines);

    const rate = await eventsPerSecond(link, stream, Promise.all([consumer.done, link.acknowledged(stream.count)]));
    const peakMib = peakMemoryMib(child.pid);
    child.kill("SIGTERM");
    await closed;
    return { rate, peakMib };
  });
}
