import assert from "node:assert/strict";
import { event, githubEvent, idsOf } from "./support/events.mjs";
import { startKite } from "./support/kite.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";

const EVENTS = [
  githubEvent("push", "push"),
  githubEvent("opened-bare", "pull_request", { action: "opened" }),
  githubEvent("opened-dotted", "pull_request.opened", { action: "opened" }),
  githubEvent("closed", "pull_request", { action: "closed" }),
  githubEvent("enterprise", "push", {}, { source: "https://git.corp.test/a/b" }),
  event("payment", { source: "urn:payments", type: "com.stripe.charge.succeeded" }),
  event("other"),
];

const CASES = [
  [[{ source: "github" }], ["push", "opened-bare", "opened-dotted", "closed", "enterprise"]],
  [[{ source: "corp.test" }], ["enterprise"]],
  [[{ type: "charge" }], ["payment"]],
  [[{ type: "com.github.pull_request.opened" }], ["opened-bare", "opened-dotted"]],
  [[{ type: "com.github.pull_request.*" }], ["opened-bare", "opened-dotted", "closed"]],
  [[{ type: "*.succeeded" }], ["payment"]],
  [[{ source: "octo/repo", type: "push" }], ["push"]],
  [
    [{ source: "stripe" }, { type: "com.example.ping" }],
    ["payment", "other"],
  ],
];

topic("subscriptions", () => {
  for (const [subscriptions, expected] of CASES) {
    scenario(`${JSON.stringify(subscriptions)} narrows locally, and acknowledges the rest`, async (box) => {
      const relay = await startRelay(box);
      const kite = await startKite(box, relay, { subscriptions });
      relay.publish(...EVENTS);
      await relay.allAcked();
      assert.deepEqual(idsOf(await kite.printed(expected.length)), expected);
      assert.equal((await queue.stats(box)).total, expected.length);
    });

    scenario(`${JSON.stringify(subscriptions)} asks for scopes that cover it`, async (box) => {
      const relay = await startRelay(box, { honourScopes: true });
      const kite = await startKite(box, relay, { subscriptions });
      relay.publish(...EVENTS);
      assert.deepEqual(idsOf(await kite.printed(expected.length)), expected);
    });
  }

  scenario("scopes spare the relay from sending everything", async (box) => {
    const relay = await startRelay(box, { honourScopes: true });
    const kite = await startKite(box, relay, { subscriptions: [{ source: "stripe" }, { type: "com.github.push" }] });
    relay.publish(...EVENTS);
    await kite.printed(3);
    assert.equal(relay.latest.sent.size, 3);
  });
});
