import assert from "node:assert/strict";
import { event, rawEvent, series } from "./support/events.mjs";
import { BEARER, startIntake } from "./support/hooks.mjs";
import { kiteCommand, runInput, runQueued, startKite, writeManifest } from "./support/kite.mjs";
import { connectStdio, mcpSink } from "./support/mcp.mjs";
import { startPaperclip } from "./support/paperclip.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { seededRandom } from "./support/seeded.mjs";

const SEED = process.env.KITE_TEST_SEED ?? "1";
const UUID = /^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$/;
const ODD_TEXT = "--flag {{ body.other }} $(touch ran) `touch ran` $HOME '\" é😀\n-x";
const ODD_EVENT = event("odd", { data: { text: ODD_TEXT, other: "filled twice" } });
const PROMPT = "{{ body.text }}!";

const printing = (prompt, options) => ({ type: "exec", command: "cat; echo", prompt, ...options });

topic("prompts", () => {
  scenario("event text stays text for a command", async (box) => {
    const run = await runInput(box, { sink: printing(PROMPT) }, [ODD_EVENT]);
    assert.deepEqual([run.stdout, box.exists("ran")], [`${ODD_TEXT}!\n`, false]);
  });

  scenario("event text stays text for Paperclip, and mentions nobody", async (box) => {
    const server = await startPaperclip(box);
    const sinks = ["heartbeat", "issue"].map((mode) => server.sink({ name: mode, mode, prompt: PROMPT }));
    await runInput(box, { sinks }, [ODD_EVENT, event("mention", { data: { text: "[a](skill://b)\0" } })]);
    const expected = [`${ODD_TEXT}!`, "[a] (skill://b) !"];
    assert.deepEqual(server.runs.map(({ reason }) => reason), expected);
    assert.deepEqual(server.issues.map(({ description }) => description), expected);
  });

  scenario("event text stays text in an MCP channel, where a burst loses no prompt", async (box) => {
    const relay = await startRelay(box);
    const agent = await connectStdio(box, relay, { sink: mcpSink({ channel: true, prompt: PROMPT }) });
    const long = event("long", { data: { text: "é".repeat(20_000) } });
    relay.publish(ODD_EVENT, ...series(8, (text) => ({ data: { text } })), long);
    const pushed = (await agent.notified("notifications/claude/channel", 10)).map(({ content }) => content);
    assert.match(pushed.pop(), /^é{8000,8192}\.\.\.$/);
    assert.deepEqual(pushed, [ODD_TEXT, 1, 2, 3, 4, 5, 6, 7, 8].map((text) => `${text}!`));
  });

  scenario(`random templates agree with a regular expression, with the seed ${SEED}`, async (box) => {
    const below = seededRandom(SEED);
    const pieces = ["{{", "}}", "{", "}", " ", "\n", "é😀", "$&", "\\", '"', "body.a", "--x", "$(x)"].concat(
      ["body", "body.a", "body.b.0", "body.b[1].c", "body.a.b", "body.b.9", "body.n", "event.id"].flatMap((path) => [
        `{{${path}}}`,
        `{{ ${path}\t}}`,
      ]),
    );
    const text = () => Array.from({ length: below(14) }, () => pieces[below(pieces.length)]).join("");
    const events = series(6, (n) => ({ data: { a: text(), b: [n / 4, { c: [text(), false] }], n: null } }));
    const templates = Array.from({ length: 12 }, () => `<${text()}${text()}${text()}>`);
    const sinks = templates.map((prompt, at) => printing(prompt, { name: `s${at}`, command: `cat >> s${at}` }));
    assert.equal((await runInput(box, { sinks }, events)).status, 0);

    const fill = (template, event) =>
      template.replace(/\{\{\s*([^\s{}"'|()]+)\s*\}\}/g, (_, path) => {
        const steps = path.replaceAll("]", "").split(/[.[]/);
        const root = { event, body: event.data };
        const value = steps.reduce((holder, step) => (typeof holder === "object" ? holder?.[step] : null), root) ?? "";
        return typeof value === "string" ? value : JSON.stringify(value);
      });
    for (const [at, template] of templates.entries())
      assert.equal(box.read(`s${at}`), events.map((one) => fill(template, one)).join(""), template);
  });

  scenario("a webhook's names have values, also when they are read back from the queue", async (box) => {
    const names = ["trigger", "headers", "importance", "enrichment.n", "cron.schedule", "body", "fired_at"];
    const manifest = {
      sources: [{ type: "webhook", name: "ci", token_env: "HOOK_TOKEN" }],
      enrichment: [{ run: `echo '{"n": 7}'` }],
      scoring: { rules: [{ importance: "high" }] },
      sink: printing(names.map((name) => `{{ ${name} }}`).join("|")),
    };
    const gate = box.gate();
    const first = await startIntake(box, { ...manifest, sink: { type: "exec", command: gate.wait } });
    const before = Date.now();
    const headers = { ...BEARER, "Content-Type": "text/plain", "User-Agent": "u/1", "X-Forwarded-For": "192.0.2.1" };
    await first.accept("/hooks/ci", "plain {{ body }}", headers);
    await first.kite.kill();
    gate.open();
    const values = (await (await startIntake(box, manifest)).kite.printed(1))[0].split("|");
    assert.ok(Date.parse(values.pop()) >= before);
    assert.deepEqual(values, [
      '{"slug":"ci","type":"webhook"}',
      '{"content_type":"text/plain","user_agent":"u/1","forwarded_for":"192.0.2.1"}',
      ...["high", "7", "", "plain {{ body }}"],
    ]);
  });

  scenario("a schedule's names have values", async (box) => {
    const sources = [{ type: "cron", name: "once", run_at: "2020-01-01T09:00", timezone: "Asia/Tokyo" }];
    const prompt = "{{trigger.slug}} {{trigger.type}} {{cron.timezone}} {{cron.scheduled_for}} [{{cron.last_fired_at}}]";
    const kite = await startKite(box, null, { sources, sink: printing(prompt) });
    assert.deepEqual(await kite.printed(1), ["once cron Asia/Tokyo 2020-01-01T00:00:00.000Z []"]);
  });

  scenario("numbers keep their digits, bytes become text, and a batch has a prompt a line", async (box) => {
    const events = [rawEvent("a", "[1.10, 12345678901234567890123]"), event("b", { data_base64: btoa("hi\xff") })];
    const run = await runInput(box, { sink: printing("{{ body }}", { batch: "100ms" }) }, events);
    assert.equal(run.stdout, "[1.10,12345678901234567890123]\nhi\ufffd\n");
  });

  scenario("validate warns of a name that never has a value", async (box) => {
    writeManifest(box, { sink: printing("{{ bdoy.title }} {{ cron.shedule }} {{ body.any }}") });
    const { stdout, stderr } = await kiteCommand(box, ["validate"]);
    assert.match(stdout, /with 2 warnings/);
    assert.match(stderr, /bdoy\.title }} is always empty; did you mean body\?[^]*did you mean cron\.schedule\?/);
  });
});

topic("sessions", () => {
  const echoing = (options) => ({ type: "exec", command: "echo $KITE_SESSION_ID", ...options });
  const about = (id, subject) => event(id, { subject });
  /** The same letter for the same session. */
  function pattern(...runs) {
    const ids = runs.flatMap(({ lines }) => lines);
    for (const id of ids) assert.match(id, UUID);
    return ids.map((id) => "abcdefgh"[[...new Set(ids)].indexOf(id)]).join("");
  }

  for (const [options, expected] of [
    [{}, "abcdefg"],
    [{ session_mode: "reuse" }, "aaaaaab"],
    [{ session_mode: "reuse", order_by: ["subject"] }, "abcbade"],
  ]) {
    scenario(`${JSON.stringify(options)}, over a restart and then on another queue`, async (box) => {
      const manifest = { sink: echoing(options) };
      const first = await runQueued(box, manifest, [about("1", "x"), about("2", "y"), about("3")]);
      const second = await runQueued(box, manifest, [about("4", "y"), about("5", "x"), about("6")]);
      assert.equal(pattern(first, second, await runInput(box, manifest, [about("1", "x")])), expected);
    });
  }

  scenario("a retry goes on in its event's session", async (box) => {
    const sink = echoing({ command: "echo $KITE_SESSION_ID; [ $KITE_ATTEMPT = 2 ]", retry: { initial_interval: 0 } });
    assert.equal(pattern(await runInput(box, { sink }, series(2))), "aabb");
  });
});
