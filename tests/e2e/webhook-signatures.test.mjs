import assert from "node:assert/strict";
import { ANY_HOOK, assertRefused, BEARER, nowInSeconds, SECRET, signed } from "./support/hooks.mjs";
import { signedSource, startIntake, TOKEN, WRONG_SECRET } from "./support/hooks.mjs";
import * as queue from "./support/queue.mjs";
import { scenario, topic } from "./support/scenario.mjs";

const PROVIDERS = {
  github: {
    payload: () => ({ ref: "refs/tags/v1", repository: { full_name: "o/r", html_url: "https://github.com/o/r" } }),
    becomes: { type: "com.github.push", source: "https://github.com/o/r", kitesummary: "o/r: someone pushed tag v1" },
  },
  stripe: {
    payload: (id) => ({ id, type: "invoice.paid", data: { object: { id: "in_1" } } }),
    becomes: { type: "com.stripe.invoice.paid", source: "/hooks/stripe", kitesummary: "invoice paid (in_1)" },
    hasTimestamp: true,
  },
  standard_webhooks: {
    payload: () => ({ type: "user.created" }),
    becomes: { type: "com.standard_webhooks.user.created", source: "/hooks/standard_webhooks" },
    hasTimestamp: true,
  },
  slack: {
    payload: (id) => ({ type: "event_callback", event_id: id, event: { type: "app_mention", text: "héllo\nagain" } }),
    becomes: { type: "com.slack.app_mention", kitesummary: "héllo" },
    hasTimestamp: true,
  },
  linear: {
    payload: (id, at) => ({ type: "Issue", action: "create", data: { title: "A bug" }, webhookTimestamp: at * 1000 }),
    becomes: { type: "com.linear.Issue", kitesummary: "Issue create A bug" },
    hasTimestamp: true,
    // Linear takes any other status for a failure.
    accepted: 200,
  },
  shopify: { payload: () => ({ id: 1001 }), becomes: { type: "com.shopify.orders.create" } },
};

for (const [provider, { payload, becomes, hasTimestamp, accepted = 202 }] of Object.entries(PROVIDERS)) {
  const path = `/hooks/${provider}`;
  const start = (box) => startIntake(box, { sources: [signedSource(provider), ANY_HOOK] });
  const request = async ({ id = "d1", at = nowInSeconds(), secret } = {}) => {
    const body = JSON.stringify(payload(id, at));
    return { body, headers: await signed(provider, body, { id, at, secret }) };
  };
  const post = async (intake, options) => {
    const { body, headers } = await request(options);
    return intake.post(path, body, headers);
  };

  topic(`a ${provider} source`, () => {
    scenario("takes a signed request, and knows it again by its delivery id", async (box) => {
      const intake = await start(box);
      const at = nowInSeconds() - 200;
      const first = await post(intake, { at });
      assert.deepEqual([first.status, first.body.id, first.body.status], [accepted, "d1", undefined]);
      assert.ok(Date.parse(first.body.created_at));
      const event = await intake.event("d1");
      assert.deepEqual(event, { ...event, ...becomes, data: payload("d1", at) });

      const again = await post(intake);
      assert.deepEqual([again.status, again.body], [200, { status: "duplicate_ignored", id: "d1" }]);
      assert.equal((await queue.stats(box)).total, 1);
    });

    scenario("refuses what is not proven, and stores nothing", async (box) => {
      const intake = await start(box);
      const { body, headers } = await request();
      const [signature] = Object.keys(headers);
      const unsigned = { ...headers, [signature]: undefined };
      assertRefused(await post(intake, { secret: WRONG_SECRET }), 401, /wrong/);
      assertRefused(await intake.post(path, `${body}\n`, headers), 401, /wrong/);
      const cutShort = { ...headers, [signature]: headers[signature].slice(0, -4) };
      assertRefused(await intake.post(path, body, cutShort), 401, /wrong/);
      assertRefused(await intake.post(path, body, unsigned), 401, new RegExp(`missing.*${signature}`));
      assertRefused(await intake.post(path, body, { ...unsigned, ...BEARER }), 401, /missing/);
      assertRefused(await intake.post(`/hooks/team/${provider}/${TOKEN}`, body, unsigned), 401, /missing/);
      assertRefused(await intake.post(path, body, { ...unsigned, authorization: `Bearer ${SECRET}` }), 401, /missing/);
      for (const skew of hasTimestamp ? [-400, 400] : []) {
        assertRefused(await post(intake, { at: nowInSeconds() + skew }), 401, /five minutes/);
      }
      assert.equal((await queue.stats(box)).total, 0);
      await intake.kite.logged(/WARN.*refused a request with 401/);
      assert.ok(!intake.kite.stderr.includes(SECRET));
    });
  });
}

topic("signatures", () => {
  scenario("one good signature among several is enough, as while a secret is changed", async (box) => {
    const intake = await startIntake(box, { sources: [signedSource("stripe"), signedSource("standard_webhooks")] });
    const both = (provider) =>
      Promise.all([WRONG_SECRET, SECRET].map((secret) => signed(provider, "{}", { secret, at, id: "d1" })));
    const at = nowInSeconds();
    const [old, current] = (await both("stripe")).map((headers) => headers["stripe-signature"]);
    await intake.accept("/hooks/stripe", "{}", { "stripe-signature": `${old},${current.split(",")[1]}` });

    const signature = (await both("standard_webhooks")).map((headers) => headers["webhook-signature"]).join(" ");
    const svix = { "svix-id": "d1", "svix-timestamp": at, "svix-signature": signature };
    assert.equal(await intake.accept("/hooks/standard_webhooks", "{}", svix), "d1");
  });

  scenario("a generic source takes either of its two headers", async (box) => {
    const source = { type: "webhook", name: "ci", verify: { secretEnv: "HOOK_SECRET" } };
    const intake = await startIntake(box, { sources: [source] });
    const { "x-hub-signature-256": signature } = await signed("github", "{}");
    for (const header of ["x-hub-signature-256", "x-kortix-signature"]) {
      assert.equal((await intake.eventFrom("/hooks/ci", "{}", { [header]: signature })).type, "com.ci.event");
      assertRefused(await intake.post("/hooks/ci", "[]", { [header]: signature }), 401, /wrong/);
    }
  });

  scenario("Slack's URL check is answered only when signed, and is no event", async (box) => {
    const intake = await startIntake(box, { sources: [signedSource("slack")] });
    const body = JSON.stringify({ type: "url_verification", challenge: "abc123", token: "legacy" });
    const answer = await intake.post("/hooks/slack", body, await signed("slack", body));
    assert.deepEqual([answer.status, answer.body], [200, { challenge: "abc123" }]);
    assertRefused(await intake.post("/hooks/slack", body, {}), 401, /missing/);
    assert.equal((await queue.stats(box)).total, 0);
  });

  scenario("headers that no signature covers cannot make a provider's request a CloudEvent", async (box) => {
    const intake = await startIntake(box, { sources: [signedSource("stripe")] });
    const body = '{"id":"evt_1","type":"invoice.paid"}';
    const others = { "ce-specversion": "1.0", "ce-id": "x", "ce-source": "x", "ce-type": "x", "x-github-event": "x" };
    const event = await intake.eventFrom("/hooks/stripe", body, { ...(await signed("stripe", body)), ...others });
    assert.deepEqual([event.id, event.type], ["evt_1", "com.stripe.invoice.paid"]);
  });

  scenario("a short signing secret costs no header", async (box) => {
    const intake = await startIntake(box, { sources: [signedSource("github")] }, { env: { HOOK_SECRET: "push" } });
    const event = await intake.eventFrom("/hooks/github", "{}", await signed("github", "{}", { secret: "push" }));
    assert.equal(JSON.parse(event.kiteoriginalheaders)["x-github-event"], "push");
  });
});
