import assert from "node:assert/strict";
import fs from "node:fs";
import http from "node:http";
import { verify as verifyGithub } from "@octokit/webhooks-methods";
import { HTTP } from "cloudevents";
import { Webhook } from "standardwebhooks";
import Stripe from "stripe";
import { event, rawEvent, series } from "./support/events.mjs";
import { inTurn, startHandler } from "./support/handler.mjs";
import { QUEUE, runInput, runQueued } from "./support/kite.mjs";
import { Listener } from "./support/listener.mjs";
import * as queue from "./support/queue.mjs";
import { scenario, topic } from "./support/scenario.mjs";

const SECRET = `whsec_${Buffer.from("a key that must stay secret \xff\xfe", "latin1").toString("base64")}`;
const BODY = '{\n  "price": 1.50,\n  "name": "café"\n}';
const env = { SECRET };

const original = (headers) => ({ kiteoriginalheaders: JSON.stringify(headers) });
const signed = (scheme) => ({ sign: { scheme, secret_env: "SECRET" } });
const acceptStripe = ({ body, headers }) => Stripe.webhooks.constructEvent(body, headers["stripe-signature"], SECRET);

async function post(box, options, events, { answer, ...run } = {}) {
  const handler = await startHandler(box, { answer });
  const { status } = await runInput(box, { sink: handler.sink(options) }, events, { env, ...run });
  assert.equal(status, 0);
  return handler.requests;
}

/** For each scheme: its provider's own check, which throws, and the headers that a first sender may have left. */
const SCHEMES = {
  github: [
    async ({ body, headers }) => assert.ok(await verifyGithub(SECRET, String(body), headers["x-hub-signature-256"])),
    ["X-Hub-Signature-256", "X-Hub-Signature"],
  ],
  stripe: [acceptStripe, ["Stripe-Signature"]],
  standard_webhooks: [
    ({ body, headers }) => new Webhook(SECRET).verify(body, headers),
    ["webhook-id", "webhook-timestamp", "webhook-signature", "svix-id", "svix-timestamp", "svix-signature"],
  ],
};

const WRONG = {
  "a header's name": [{ headers: { "x y": "1" } }, /headers\.x y: not a valid name/],
  "a line break in a value": [{ headers: { a: "1\r\nb: 2" } }, /headers\.a: .*control character/],
  "a value that is no string": [{ headers: { a: 1 } }, /headers\.a: expected a string/],
  "a header given twice": [{ headers: { a: "1", A: "2" } }, /headers\.A: given twice/],
  "a framing header": [{ headers: { "Content-Length": "1" } }, /belongs to the connection/],
  "one of kite's headers": [{ headers: { "ce-id": "1" } }, /kite sets this header/],
  "a written token": [{ headers: { Authorization: SECRET } }, /bearer_env/],
  "a signature's header": [{ headers: { "stripe-signature": "1" }, ...signed("stripe") }, /belongs to "sign"/],
  "two kinds of body": [{ mode: "structured", envelope: true }, /mode: "envelope"/],
  "an unknown scheme": [signed("strip"), /did you mean "stripe"/],
  "a secret in place of its name": [{ bearer_env: `${SECRET}!` }, /name of an environment variable/],
  "a missing token": [{ bearer_env: "UNSET" }, /UNSET is missing/],
  "a missing key": [{ sign: { scheme: "github", secret_env: "UNSET" } }, /UNSET is missing/],
  "a token of two lines": [{ bearer_env: "BROKEN" }, /BROKEN .*control character/],
  "a key that is not base64": [{ sign: { scheme: "standard_webhooks", secret_env: "BROKEN" } }, /BROKEN .*base64/],
};

topic("the proxy sink's options", () => {
  scenario("structured mode posts the whole event, as the CloudEvents SDK reads it", async (box) => {
    const text = rawEvent("e1", BODY, original({ "x-hub-signature-256": "of another body" }));
    const [{ headers, body }] = await post(box, { mode: "structured" }, [text]);
    assert.equal(headers["content-type"], "application/cloudevents+json");
    assert.equal(headers["x-hub-signature-256"], undefined);
    assert.equal(String(body), text);
    const { id, data } = HTTP.toEvent({ headers, body: String(body) });
    assert.deepEqual([id, data], ["e1", JSON.parse(BODY)]);
  });

  scenario("an envelope is posted as JSON, and counts the attempts", async (box) => {
    const sent = event("e1", { datacontenttype: "text/plain", data: "hi" });
    const options = { envelope: true, retry: { initial_interval: "0s" } };
    const [, { headers, body }] = await post(box, options, [sent], { answer: inTurn(500) });
    assert.equal(headers["content-type"], "application/json");
    const expected = { seq: 1, attempt: 2, event: sent, importance: "normal", reason: null, enrichment: null };
    assert.deepEqual(JSON.parse(body), expected);
  });

  scenario("headers and a token from a file replace what the sender gave", async (box) => {
    box.write("token", "from-a-file\n");
    const headers = { "X-Team": "ops", "Content-Type": "text/x-own", Host: "app.test", "X-Empty": "" };
    const sent = event("e1", original({ "x-team": "forged", authorization: "Bearer forged", "x-kept": "1" }));
    const [request] = await post(box, { headers, bearer_env: "TOKEN" }, [sent], { env: { TOKEN_FILE: "token" } });
    for (const [name, value] of Object.entries({ ...headers, authorization: "Bearer from-a-file", "x-kept": "1" })) {
      assert.equal(request.headers[name.toLowerCase()], value);
    }
  });

  for (const [scheme, [check, stale]] of Object.entries(SCHEMES)) {
    scenario(`${scheme}: the provider's library accepts each kind of body, and nothing stale is left`, async (box) => {
      const sent = rawEvent("e.1", BODY, original(Object.fromEntries(stale.map((name) => [name, "stale"]))));
      for (const options of [{}, { mode: "structured" }, { envelope: true }]) {
        const [request] = await post(box, { ...signed(scheme), ...options }, [sent]);
        await check(request);
        await assert.rejects(async () => check({ ...request, body: Buffer.from(`${request.body} `) }));
        assert.ok(!request.rawHeaders.includes("stale"));
      }
    });
  }

  scenario("a Stripe event older than its signature's five minutes is accepted only with sign", async (box) => {
    const timestamp = Math.floor(Date.now() / 1000) - 301;
    const signature = Stripe.webhooks.generateTestHeaderString({ payload: BODY, secret: SECRET, timestamp });
    const sent = rawEvent("e1", BODY, { time: new Date(timestamp * 1000), ...original({ "stripe-signature": signature }) });
    const [forwarded] = await post(box, {}, [sent]);
    assert.throws(() => acceptStripe(forwarded), /tolerance/);
    const [resigned] = await post(box, signed("stripe"), [sent]);
    assert.deepEqual(acceptStripe(resigned), JSON.parse(BODY));
  });

  scenario("each attempt has a new timestamp, and the webhook-id follows the event alone", async (box) => {
    const events = [event("e1", { data: {} }), event("e1", { source: "other", data: {} })];
    const options = { ...signed("standard_webhooks"), retry: { initial_interval: "1500ms" } };
    const requests = await post(box, options, events, { answer: inTurn(500) });
    requests.push(...(await post(box, options, events.slice(1))));
    requests.forEach(SCHEMES.standard_webhooks[0]);
    const [first, retried, other, otherQueue] = requests.map(({ headers }) => headers);
    assert.ok(Number(retried["webhook-timestamp"]) > Number(first["webhook-timestamp"]));
    assert.equal(retried["webhook-id"], first["webhook-id"]);
    assert.notEqual(other["webhook-id"], first["webhook-id"]);
    assert.equal(otherQueue["webhook-id"], other["webhook-id"]);
  });

  for (const [what, options, user = "", path = ""] of [
    ["a token", { bearer_env: "SECRET" }],
    ["a signing key", signed("github")],
    ["a header", { headers: { "x-api-key": SECRET } }],
    ["a password", {}, "user:password@"],
    ["a query", {}, "", "hook?token=short"],
    ["a token in the path", {}, "", "services/T01/x7Kq2mPz9LwB4nRt/post"],
  ]) {
    scenario(`an answer that may repeat ${what} is not kept`, async (box) => {
      const server = http.createServer((_, response) => response.writeHead(401).end(`echoed ${SECRET}`));
      const { address } = await new Listener(box, server).up();
      const sink = { type: "proxy", target: `http://${user}${address}/${path}`, retry: { max_attempts: 1 }, ...options };
      const run = await runQueued(box, { sink }, series(1), { env });
      assert.equal((await queue.show(box, 1)).deliveries[0].reason, "HTTP 401");
      const stored = [QUEUE, `${QUEUE}-wal`].filter((name) => box.exists(name));
      for (const text of [run.stderr, ...stored.map((name) => fs.readFileSync(box.path(name)))]) {
        assert.ok(!text.includes("echoed") && !text.includes(SECRET));
      }
    });
  }

  scenario("an answer is kept when the path is only words", async (box) => {
    const server = http.createServer((_, response) => response.writeHead(404).end("no such route"));
    const { address } = await new Listener(box, server).up();
    const sink = { type: "proxy", target: `http://${address}/v1/incoming-github-webhooks`, retry: { max_attempts: 1 } };
    await runQueued(box, { sink }, series(1));
    assert.equal((await queue.show(box, 1)).deliveries[0].reason, "HTTP 404: no such route");
  });

  for (const [what, [options, message]] of Object.entries(WRONG)) {
    scenario(`refused at the start: ${what}`, async (box) => {
      const handler = await startHandler(box);
      const broken = { env: { ...env, BROKEN: `${SECRET}\n!` } };
      const run = await runInput(box, { sink: handler.sink(options) }, series(1), broken);
      assert.equal(run.status, 2);
      assert.match(run.stderr, message);
      assert.ok(!run.stderr.includes(SECRET));
    });
  }
});
