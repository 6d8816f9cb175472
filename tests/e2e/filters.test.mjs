import assert from "node:assert/strict";
import { event, githubEvent } from "./support/events.mjs";
import { survivors } from "./support/kite.mjs";
import * as queue from "./support/queue.mjs";
import { scenario, topic } from "./support/scenario.mjs";

const keeping = (...rules) => ({ filters: { keep_only: rules } });
const by = (login) => ({ sender: { login } });

// A pattern, the refs that it matches, and those that it does not.
const GLOBS = [
  ["refs/heads/main", ["refs/heads/main"], ["refs/heads/main2", "x/refs/heads/main", "refs/heads/Main"]],
  ["refs/heads/*", ["refs/heads/main"], ["refs/heads/a/b", "refs/tags/v1"]],
  ["refs/**", ["refs/heads/main", "refs/heads/a/b"], ["refsx/a"]],
  ["**/main", ["main", "refs/heads/main"], ["refs/heads/domain"]],
  ["a/**/z", ["a/z", "a/b/c/z"], ["a/bz"]],
  ["a**z", ["abz"], ["a/z"]],
  ["v?.0", ["v1.0", "vé.0"], ["v10.0", "v/.0", "v1x0"]],
  ["v[0-9]", ["v7"], ["va", "v10"]],
  ["v[!0-9]", ["va"], ["v7"]],
  ["{main,release/*}", ["main", "release/1"], ["dev", "release/1/2"]],
  ["a\\*", ["a*"], ["ab"]],
  ["!refs/tags/*", ["refs/heads/main"], ["refs/tags/v1"]],
  ["(a|b)+", ["(a|b)+"], ["a", "ab"]],
];

topic("drop and keep_only", () => {
  for (const [ref, matching, others] of GLOBS) {
    scenario(`the glob ${ref}`, async (box) => {
      const events = [...others, ...matching].map((value) => githubEvent(value, "push", { ref: value }));
      assert.deepEqual(await survivors(box, keeping({ ref }), events), matching);
    });
  }

  for (const actor of ["dependabot[bot]", "dependabot\\[bot\\]", "*\\[bot\\]"]) {
    scenario(`the actor ${actor} matches the bot`, async (box) => {
      const events = ["dependabot[bot]", "octocat"].map((login) => githubEvent(login, "push", by(login)));
      assert.deepEqual(await survivors(box, { filters: { drop: [{ actor }] } }, events), ["octocat"]);
    });
  }

  scenario("an absent actor or ref is the empty string", async (box) => {
    const events = [event("absent"), githubEvent("present", "push", { ref: "main", ...by("octocat") })];
    assert.deepEqual(await survivors(box, keeping({ actor: "!octocat", ref: "*" }), events), ["absent"]);
  });

  scenario("source is tried on the source name and on the attribute", async (box) => {
    const events = [
      event("by-name", { type: "com.stripe.charge" }),
      event("by-attribute", { source: "https://github.com/octo/repo" }),
      event("nameless", { type: "org.stripe.charge" }),
      event("neither", { source: "https://stripe.com" }),
    ];
    const manifest = keeping({ source: "stripe" }, { source: "https://github.com/octo/*" }, { source: "unknown" });
    assert.deepEqual(await survivors(box, manifest, events), ["by-name", "by-attribute", "nameless"]);
  });

  for (const [type, expected] of [
    ["com.github.issues.opened", ["opened-bare", "opened-dotted"]],
    ["com.github.issues", ["opened-bare", "opened-dotted", "closed-bare", "closed-dotted"]],
    ["!com.github.issues.opened", ["closed-bare", "closed-dotted", "push"]],
  ]) {
    scenario(`the type ${type} is tried on both of GitHub's spellings`, async (box) => {
      const events = ["opened", "closed"].flatMap((action) => [
        githubEvent(`${action}-bare`, "issues", { action }),
        githubEvent(`${action}-dotted`, `issues.${action}`, { action }),
      ]);
      assert.deepEqual(await survivors(box, keeping({ type }), [...events, githubEvent("push", "push")]), expected);
    });
  }

  scenario("a rule's fields must all match, drop runs first, and the rule is recorded", async (box) => {
    const filters = {
      drop: [{ type: "com.github.ping" }, { actor: "robot", ref: "main" }],
      keep_only: [{ type: "com.github.push" }],
    };
    const events = [
      githubEvent("both", "push", { ref: "main", ...by("robot") }),
      githubEvent("actor-only", "push", { ref: "dev", ...by("robot") }),
      githubEvent("star", "star"),
    ];
    assert.deepEqual(await survivors(box, { filters }, events), ["actor-only"]);
    assert.deepEqual(await queue.column(box, "status"), {
      both: "filtered",
      "actor-only": "delivered",
      star: "filtered",
    });
    const reasons = await queue.column(box, "reason");
    assert.match(reasons.both, /drop\[1\]/);
    assert.match(reasons.star, /keep_only/);
  });

  scenario("empty lists filter nothing", async (box) => {
    assert.deepEqual(await survivors(box, { filters: { drop: [], keep_only: [] } }, [event("a")]), ["a"]);
  });
});
