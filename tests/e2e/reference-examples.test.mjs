import assert from "node:assert/strict";
import fs from "node:fs";
import { event, githubEvent, idsOf, textOf } from "./support/events.mjs";
import { startHandler } from "./support/handler.mjs";
import { startKite } from "./support/kite.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { needsIpv6 } from "./support/system.mjs";

const example = (name) => fs.readFileSync(new URL(`data/${name}.json`, import.meta.url));
const AS_DOCUMENTED = { args: ["--manifest", "kite.json"] };
const push = (id, path) => githubEvent(id, "push", { ref: "refs/heads/main", commits: [{ modified: [path] }] });

topic("the examples of Kite's manifest reference", () => {
  scenario("the minimal one posts every event to localhost:3000", async (box) => {
    // Holding the port on both loopback addresses keeps kite away from a developer's own server.
    const hosts = needsIpv6().skip ? ["127.0.0.1"] : ["127.0.0.1", "::1"];
    const requests = [];
    const answer = (request) => {
      requests.push(request);
      return 200;
    };
    for (const host of hosts) await startHandler(box, { host, port: 3000, answer });
    const relay = await startRelay(box, { honourScopes: true });
    await startKite(box, relay, example("minimal"), AS_DOCUMENTED);

    const events = [
      githubEvent("bare", "pull_request", { action: "opened" }),
      githubEvent("dotted", "pull_request.opened", { action: "opened" }),
      event("payment", { type: "com.stripe.payment_intent.succeeded", data: { amount: 5 } }),
    ];
    relay.publish(...events);
    await queue.reaches(box, "delivered", 3);

    assert.deepEqual(
      requests.map(({ method, url, id, body }) => [method, url, id, String(body)]),
      events.map(({ id, data }) => ["POST", "/webhooks", id, JSON.stringify(data)]),
    );
    assert.ok(box.exists("data/queues/my-agent.db"));
  });

  for (const type of ["pull_request", "pull_request.opened"]) {
    scenario(`the full one filters, enriches and scores, with types like com.github.${type}`, async (box) => {
      box.script("handle-event.sh", "cat >> handled");
      box.script("scripts/enrich-pr.sh", `cat >> enriched; echo '{"changed_files": ["src/auth/login.js"]}'`);
      const relay = await startRelay(box);
      await startKite(box, relay, example("full"), AS_DOCUMENTED);

      const authPush = push("auth-push", "src/auth/login.js");
      relay.publish(
        githubEvent("ping", "ping"),
        githubEvent("issue", "issues", { action: "opened" }),
        githubEvent("review", "pull_request_review", { action: "submitted" }),
        githubEvent("pull", type, { action: "opened" }),
        event("payment", { source: "https://stripe.com", type: "com.stripe.payment_intent.succeeded" }),
        event("refund", { source: "https://stripe.com", type: "com.stripe.charge.refunded" }),
        push("docs-push", "docs/auth.md"),
        push("nested-push", "src/auth/oauth/token.js"),
        authPush,
      );
      await queue.reaches(box, "delivered", 1);
      await queue.reaches(box, "filtered", 7);

      assert.deepEqual(box.lines("handled"), [textOf(authPush)]);
      assert.deepEqual(idsOf(box.lines("enriched")), ["pull"]);
      const reasons = await queue.column(box, "reason");
      assert.equal(reasons["auth-push"], "auth-path push");
      assert.match(reasons.ping, /drop/);
      for (const id of ["issue", "review", "payment"]) assert.match(reasons[id], /keep_only/);
      assert.ok(!("refund" in reasons), "an event outside the subscriptions is not stored");
      const pull = await queue.show(box, "pull");
      assert.deepEqual([pull.importance, pull.enrichment], ["normal", { changed_files: ["src/auth/login.js"] }]);
      assert.equal((await queue.show(box, "auth-push")).importance, "high");
    });
  }
});
