import assert from "node:assert/strict";
import { verify } from "@octokit/webhooks-methods";
import { Webhook } from "standardwebhooks";
import Stripe from "stripe";
import { startHandler } from "./support/handler.mjs";
import { ANY_HOOK, BEARER, HOOK_ENV, SECRET, signed, signedSource, startServe } from "./support/hooks.mjs";
import { startKite } from "./support/kite.mjs";
import { scenario, topic } from "./support/scenario.mjs";

/** A webhook goes to `kite serve`, over a WebSocket to `kite run`, and through a proxy sink to `handler`. */
async function startRoad(box, source) {
  const credentials = { KITE_API_KEY: "key-for-the-road", KITE_TEAM_ID: "team" };
  box.write("serve.json", JSON.stringify({ name: "serve", sources: [source] }));
  const env = { ...HOOK_ENV, ...credentials };
  const intake = await startServe(box, { args: ["--manifest", "serve.json"], env });
  const handler = await startHandler(box);
  const settings = { ...credentials, KITE_WS_URL: `${intake.url.replace("http", "ws")}/ws` };
  await startKite(box, { settings }, { sink: handler.sink() });
  return { intake, handler };
}

const VERIFIERS = {
  github: ({ body, headers }) => verify(SECRET, body.toString(), headers["x-hub-signature-256"]),
  stripe: ({ body, headers }) => Stripe.webhooks.constructEvent(body, headers["stripe-signature"], SECRET),
  standard_webhooks: ({ body, headers }) => new Webhook(SECRET).verify(body, headers),
};

const payload = (id) => ({ id, object: "event", type: "invoice.paid", note: "café ☕ </script>\u2028" });
const JSON_BODIES = [
  JSON.stringify(payload("compact")),
  JSON.stringify(payload("indented"), null, 2),
  `${JSON.stringify(payload("newline"))}\n`,
  `\r\n${JSON.stringify(payload("windows"), null, "\t").replaceAll("\n", "\r\n")}\r\n`,
  String.raw`{"id":"spelling","n":[1.0,1E3,12345678901234567890],"s":"\u00e9\/\ud83d\ude00","a":1,"a":2}`,
];

const FORM = "application/x-www-form-urlencoded";
const OTHER_BODIES = [
  [FORM, "a=1+2&b=%C3%A9"],
  [FORM, "payload=not+json"],
  ["application/xml; charset=utf-8", '<?xml version="1.0"?>\r\n<a b="é"/>\n'],
  ["text/plain; charset=iso-8859-1", Buffer.from("café", "latin1")],
  ["text/plain", "42"],
  ["text/plain", '{"json": "in disguise"}'],
  ["text/plain", "a\0b"],
  ["text/plain", ""],
  ["application/json", ""],
  ["application/json", " \n"],
  ["application/json", "null"],
  ["application/json", '"text"'],
  ["application/json", '{"cut":'],
  ["application/json", '\ufeff{"marked":true}'],
  ["application/json", Buffer.from('{"a":"café"}', "latin1")],
  ["application/json", `${"[".repeat(5000)}${"]".repeat(5000)}`],
  ["application/vnd.api+json", '{ "a": 1 }'],
  ["application/octet-stream", Buffer.from(Array.from({ length: 256 }, (_, byte) => byte))],
];

topic("from a webhook, through kite serve and kite run, to a handler", () => {
  for (const [provider, isVerified] of Object.entries(VERIFIERS)) {
    scenario(`${provider}'s own library verifies what arrives`, async (box) => {
      const { intake, handler } = await startRoad(box, signedSource(provider));
      for (const body of JSON_BODIES) await intake.accept(`/hooks/${provider}`, body, await signed(provider, body));
      for (const [index, request] of (await handler.received(JSON_BODIES.length)).entries()) {
        assert.equal(request.body.toString(), JSON_BODIES[index]);
        assert.ok(await isVerified(request));
      }
    });
  }

  scenario("GitHub's form setting verifies too", async (box) => {
    const { intake, handler } = await startRoad(box, signedSource("github"));
    const body = new URLSearchParams({ payload: JSON_BODIES[1] }).toString();
    await intake.accept("/hooks/team/github", body, { ...(await signed("github", body)), "content-type": FORM });
    const [request] = await handler.received(1);
    assert.ok(await VERIFIERS.github(request));
    assert.deepEqual([request.headers["content-type"], request.headers["x-github-event"]], [FORM, "push"]);
  });

  scenario("any body keeps its bytes and its content type", async (box) => {
    const { intake, handler } = await startRoad(box, ANY_HOOK);
    for (const [type, body] of OTHER_BODIES) {
      await intake.accept("/hooks/app", body, { ...BEARER, "content-type": type });
    }
    const requests = await handler.received(OTHER_BODIES.length);
    assert.deepEqual(
      requests.map(({ headers, body }) => [headers["content-type"], body, headers.authorization]),
      OTHER_BODIES.map(([type, body]) => [type, Buffer.from(body), undefined]),
    );
  });
});
