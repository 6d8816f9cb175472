import assert from "node:assert/strict";
import { event, idsOf, rawEvent, textOf } from "./support/events.mjs";
import { startHandler } from "./support/handler.mjs";
import { KITE, runInput, runQueued, startKite } from "./support/kite.mjs";
import { outputOf } from "./support/program.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";

const nested = (depth) => "[".repeat(depth) + "]".repeat(depth);

const INVALID = {
  "no id": [event(undefined), /\bid\b/],
  "a null id": [event(null), /\bid\b/],
  "no source": [event("bad", { source: undefined }), /source/],
  "no type": [event("bad", { type: undefined }), /type/],
  "no specversion": [event("bad", { specversion: undefined }), /specversion/],
  "a number for a type": [event("bad", { type: 7 }), /type/],
  "an array for a body": ["[1]", /object/],
  "a cut literal where no rule looks": [rawEvent("bad", `{"x":tru}`), /JSON/],
  "a missing comma where no rule looks": [rawEvent("bad", "[1 2]"), /JSON/],
  "nesting past the limit": [rawEvent("bad", nested(100_000)), /nest|deep|depth/],
};

topic("odd and invalid events", () => {
  for (const [what, [invalid, reason]] of Object.entries(INVALID)) {
    scenario(`an event with ${what} is recorded and acknowledged, and the link stays up`, async (box) => {
      const relay = await startRelay(box);
      const kite = await startKite(box, relay);
      relay.publish(invalid);
      await relay.allAcked();
      relay.publish(event("next"));
      assert.deepEqual(idsOf(await kite.printed(1)), ["next"]);
      const failed = await queue.list(box, "--status", "failed");
      assert.equal(failed.length, 1);
      assert.match(failed[0].reason, reason);
      assert.equal(relay.connections.length, 1);
    });
  }

  scenario("a null subject and an escape inside data_base64 are delivered", async (box) => {
    const [relay, handler] = [await startRelay(box), await startHandler(box)];
    await startKite(box, relay, { sink: handler.sink() });
    const escaped = textOf(event("escaped", { data_base64: "////AA==" })).replace(
      "////AA==",
      "\\/\\/\\u002f/AA\\u003d=",
    );
    relay.publish(event("null", { subject: null, time: null, data: {} }), escaped);
    const [first, second] = await handler.received(2);
    assert.deepEqual([first.id, first.headers["ce-subject"], first.headers["ce-time"]], ["null", undefined, undefined]);
    assert.deepEqual([...second.body], [0xff, 0xff, 0xff, 0x00]);
    assert.equal(relay.connections.length, 1);
  });

  scenario("awkward but valid JSON is delivered with its bytes", async (box) => {
    const values = ["18446744073709551616", "-1e999", "1.50", "-0", '"\\ud83d"', '"\\u0000 \\/"', "null", nested(1000)];
    const events = values.flatMap((value, n) => [rawEvent(`bare-${n}`, value), rawEvent(`in-${n}`, `{"v":${value}}`)]);
    const run = await runInput(box, { filters: { drop: [{ where: { "data.v": "something else" } }] } }, events);
    assert.equal(run.status, 0);
    assert.deepEqual(run.lines, events);
  });

  scenario("broken text from events and hooks leaves every report valid JSON in valid UTF-8", async (box) => {
    // One of the four offsets puts an emoji across any place where text is cut.
    const emojis = [0, 1, 2, 3].map((offset) => "x".repeat(offset) + "😀".repeat(2000));
    const events = [
      ...emojis.map((text, n) => event(`emoji-${n}`, { type: text, kitesummary: text })),
      event("lone-\ud83d", { type: "com.example.\ud83d", subject: "\ud83d" }),
    ];
    const enrichment = [
      { match: {}, run: `printf '{"byte": "\\377"}'` },
      { match: {}, run: `printf '{"lone": "\\\\ud83d"}'` },
      { match: {}, run: `printf '\\377'; cat` },
    ];
    const sink = { type: "exec", command: "exit 65" };
    const run = await runQueued(box, { enrichment, sink }, events);
    assert.equal(run.status, 1);

    const rows = await queue.list(box);
    assert.equal(rows.length, events.length);
    for (const args of [["list"], ["stats"], ...rows.map(({ seq }) => ["show", String(seq)])]) {
      // Through a file, because reading a pipe as text would hide invalid bytes.
      await outputOf(box, ["sh", "-c", '"$@" > report', "sh", KITE, "queue", ...args, "--json"]);
      assert.doesNotThrow(() => JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(box.bytes("report"))));
    }
  });
});
