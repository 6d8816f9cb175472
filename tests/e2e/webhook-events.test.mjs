import assert from "node:assert/strict";
import { CloudEvent, HTTP } from "cloudevents";
import { event, idsOf, series } from "./support/events.mjs";
import { githubSamples } from "./support/github.mjs";
import { assertRefused, BEARER, startIntake } from "./support/hooks.mjs";
import * as queue from "./support/queue.mjs";
import { scenario, topic } from "./support/scenario.mjs";

const typed = (type, more) => ({ ...BEARER, "content-type": type, ...more });
const FORM = "application/x-www-form-urlencoded";
const STRUCTURED = typed("application/cloudevents+json");
const BATCH = typed("application/cloudevents-batch+json");

topic("CloudEvents over HTTP", () => {
  for (const mode of ["binary", "structured"]) {
    scenario(`the SDK's ${mode} requests keep their attributes and data`, async (box) => {
      const intake = await startIntake(box);
      const post = (attributes) => {
        const { headers, body } = HTTP[mode](new CloudEvent(attributes));
        return intake.eventFrom("/hooks/app", body, { ...headers, ...BEARER });
      };
      const sent = event("e1", { subject: "a b", time: "2024-05-06T07:08:09.000Z", tenant: "t", data: { n: [1] } });
      const received = await post(sent);
      assert.deepEqual(received, { ...received, ...sent });
      const bytes = Buffer.from([0, 255, 1]);
      const binary = await post(event("e2", { datacontenttype: "image/png", data: bytes }));
      assert.deepEqual([binary.datacontenttype, binary.data_base64], ["image/png", bytes.toString("base64")]);
    });
  }

  scenario("a batch is stored in order, and is a duplicate only if all of it is", async (box) => {
    const intake = await startIntake(box);
    const post = (count) => intake.post("/hooks/app", JSON.stringify(series(count), null, 2), BATCH);
    const first = await post(2);
    assert.deepEqual([first.status, first.body.ids], [202, ["e1", "e2"]]);
    assert.equal((await post(2)).body.status, "duplicate_ignored");
    assert.equal((await post(3)).status, 202);
    assert.deepEqual((await post(0)).body.ids, []);
    assert.deepEqual(idsOf(await intake.kite.printed(3)), ["e1", "e2", "e3"]);
  });

  scenario("an invalid event is refused with the cause, and its whole batch with it", async (box) => {
    const intake = await startIntake(box);
    const post = (body, headers) => intake.post("/hooks/app", JSON.stringify(body), headers);
    const untyped = event("bad", { type: undefined });
    assertRefused(await post(untyped, STRUCTURED), 400, /type/);
    assertRefused(await post([event("good"), untyped], BATCH), 400, /item 1 .*type/);
    assertRefused(await post(event("alone"), BATCH), 400, /array/);
    assertRefused(await post(series(1001), BATCH), 400, /at most 1000/);
    assertRefused(await post({}, { ...BEARER, "ce-specversion": "1.0", "ce-id": "1", "ce-type": "t" }), 400, /source/);
    assertRefused(await intake.post("/hooks/app", "{", STRUCTURED), 400, /JSON/);
    assert.equal((await queue.stats(box)).total, 0);
  });
});

topic("what a body becomes", () => {
  scenario("JSON is data, text is a string, and the rest is base64", async (box) => {
    const intake = await startIntake(box);
    const partsOf = async (type, body) => {
      const { data, data_base64, kiterawbody } = await intake.eventFrom("/hooks/app", body, typed(type));
      return JSON.parse(JSON.stringify({ data, data_base64, kiterawbody }));
    };
    assert.deepEqual(await partsOf("application/json", '{"a":1}'), { data: { a: 1 } });
    assert.deepEqual(await partsOf(undefined, '{"a":1}'), { data: { a: 1 } });
    assert.deepEqual(await partsOf("application/json", "[ 1 ]"), { data: [1], kiterawbody: btoa("[ 1 ]") });
    assert.deepEqual(await partsOf(FORM, '{"a":1}'), { data: { a: 1 }, kiterawbody: btoa('{"a":1}') });
    assert.deepEqual(await partsOf(FORM, "a=1&b=2"), { data: "a=1&b=2" });
    assert.deepEqual(await partsOf("application/xml", "<a/>"), { data: "<a/>" });
    assert.deepEqual(await partsOf("application/json", ""), {});
    assert.deepEqual(await partsOf("image/png", Buffer.from([0, 255])), { data_base64: "AP8=" });
  });

  scenario("GitHub's payload= form is decoded", async (box) => {
    const intake = await startIntake(box);
    const payload = { zen: "1 + 1 & 100% é", repository: { html_url: "https://github.com/o/r" } };
    const body = new URLSearchParams({ payload: JSON.stringify(payload) }).toString();
    const { type, source, data } = await intake.eventFrom("/hooks/gh", body, typed(FORM, { "x-github-event": "ping" }));
    assert.deepEqual([type, source, data], ["com.github.ping", "https://github.com/o/r", payload]);
  });

  scenario("only a delivery id makes a repeat a duplicate, also when the repeats race", async (box) => {
    const intake = await startIntake(box);
    assert.notEqual(await intake.accept("/hooks/app"), await intake.accept("/hooks/app"));
    const headers = { ...BEARER, "idempotency-key": "k1" };
    const answers = await Promise.all([1, 2, 3, 4].map(() => intake.post("/hooks/app", "{}", headers)));
    assert.deepEqual(answers.map(({ status }) => status).sort(), [200, 200, 200, 202]);
    await intake.accept("/hooks/other", "{}", headers);
    await intake.kite.kill();
    assert.equal((await (await startIntake(box)).post("/hooks/app", "{}", headers)).status, 200);
  });

  scenario("a header that is not UTF-8 does not cost the event", async (box) => {
    const intake = await startIntake(box);
    const connection = await intake.connect();
    const head = `POST /hooks/app HTTP/1.1\r\nauthorization: ${BEARER.authorization}\r\nx-name: café\r\n\r\n`;
    connection.socket.write(head, "latin1");
    assert.equal((await connection.answer()).status, 202);
  });
});

topic("summaries", () => {
  scenario("each of GitHub's example payloads gets one line", async (box) => {
    const intake = await startIntake(box);
    const post = ({ id, name, payload }) => {
      const headers = { ...BEARER, "x-github-event": name, "x-github-delivery": id };
      return intake.accept("/hooks/gh", JSON.stringify(payload), headers);
    };
    for (let start = 0; start < githubSamples.length; start += 32) {
      await Promise.all(githubSamples.slice(start, start + 32).map(post));
    }
    await intake.kite.printed(githubSamples.length);
    const events = Object.fromEntries(intake.events.map((event) => [event.id, event]));
    for (const { id, name, payload } of githubSamples) {
      assert.deepEqual([events[id].type, events[id].data], [`com.github.${name}`, payload]);
      assert.match(events[id].kitesummary, /^\S.{0,200}[^\s:]$/, id);
      assert.doesNotMatch(events[id].kitesummary, /#:| :/, id);
    }
    const exact = {
      "push-0": "Codertocat pushed tag simple-tag",
      "pull_request-0": "Codertocat opened pull request #2: Update the README with new information.",
      "issue_comment-0": "Codertocat commented on issue #1: Spelling error in the README file",
      "release-0": "Codertocat published release 0.0.1",
      "check_run-0": "check run Octocoders-linter: queued at ec26c3e on changes",
      "check_run-1": "check run Octocoders-linter: failure at ec26c3e on changes",
      "check_suite-0": "check suite octocoders-linter: success at ec26c3e on changes",
      "workflow_job-1": "workflow job linters: failure at 3484a3f on main",
      "workflow_run-0": "workflow run Manually triggered workflow: queued at 5779607 on main",
      "status-0": "status default: success at 6113728",
      "deployment-0": "deployment to production: created at f95f852 on master",
      "deployment_status-1": "deployment to github-pages: in progress at f95f852 on master",
    };
    for (const [id, text] of Object.entries(exact)) {
      assert.equal(events[id].kitesummary, `Codertocat/Hello-World: ${text}`);
    }
  });

  scenario("Stripe's amounts follow the currency", async (box) => {
    const intake = await startIntake(box);
    for (const [object, text] of [
      [{ amount: 1905, currency: "usd" }, "19.05 USD"],
      [{ amount: 5, currency: "eur" }, "0.05 EUR"],
      [{ amount_total: 1900, currency: "jpy" }, "1900 JPY"],
      [{ amount_due: 1050, currency: "kwd" }, "1.050 KWD"],
    ]) {
      const body = JSON.stringify({ type: "charge.succeeded", data: { object: { id: "ch_1", ...object } } });
      assert.equal((await intake.eventFrom("/hooks/stripe", body)).kitesummary, `charge succeeded: ${text} (ch_1)`);
    }
  });
});
