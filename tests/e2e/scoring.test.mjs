import assert from "node:assert/strict";
import { event, githubEvent } from "./support/events.mjs";
import { survivors } from "./support/kite.mjs";
import * as queue from "./support/queue.mjs";
import { scenario, topic } from "./support/scenario.mjs";

const LEVELS = ["low", "normal", "high", "critical"];

topic("scoring", () => {
  scenario("without it every event is normal", async (box) => {
    await survivors(box, {}, [event("a")]);
    assert.deepEqual(await queue.column(box, "importance"), { a: "normal" });
  });

  scenario("the first matching rule wins, and the default takes the rest", async (box) => {
    const rules = [
      { match: { ref: "main" }, importance: "high", reason: "on main" },
      { match: { source: "github" }, importance: "critical", reason: "from GitHub" },
    ];
    const events = [
      githubEvent("main", "push", { ref: "main" }),
      githubEvent("dev", "push", { ref: "dev" }),
      event("other"),
    ];
    await survivors(box, { scoring: { rules, default_importance: "low" } }, events);
    assert.deepEqual(await queue.column(box, "importance"), { main: "high", dev: "critical", other: "low" });
    const { main, dev } = await queue.column(box, "reason");
    assert.deepEqual([main, dev], ["on main", "from GitHub"]);
  });

  scenario("paths are tried on commits, the head commit and a hook's changed_files", async (box) => {
    const files = ["README.md", "src/auth/login.js"];
    const touching = ["added", "modified", "removed"].flatMap((list) => [
      githubEvent(`commits-${list}`, "push", { commits: [{ [list]: ["a.txt"] }, { [list]: files }] }),
      githubEvent(`head-${list}`, "push", { commits: [], head_commit: { [list]: files } }),
    ]);
    const others = [
      githubEvent("elsewhere", "push", {
        commits: [{ added: ["src/author.js"], message: files[1] }],
        head_commit: null,
      }),
      githubEvent("no-files", "star"),
    ];
    const manifest = {
      sink: { type: "stdout", json: true, importance: "high" },
      enrichment: [{ match: { type: "*.pull_request" }, run: `echo '${JSON.stringify({ changed_files: files })}'` }],
      scoring: { rules: [{ match: { source: "github" }, paths: ["docs/**", "src/auth/*"], importance: "high" }] },
    };
    const delivered = await survivors(box, manifest, [...others, ...touching, githubEvent("hooked", "pull_request")]);
    assert.deepEqual(delivered, [...touching.map(({ id }) => id), "hooked"]);
  });

  for (const [index, importance] of LEVELS.entries()) {
    scenario(`a sink with importance ${importance} gets that level and above`, async (box) => {
      const rules = LEVELS.map((level) => ({ match: { where: { id: level } }, importance: level }));
      const manifest = { sink: { type: "stdout", json: true, importance }, scoring: { rules } };
      assert.deepEqual(
        await survivors(
          box,
          manifest,
          LEVELS.map((level) => event(level)),
        ),
        LEVELS.slice(index),
      );
      assert.equal((await queue.stats(box)).statuses.filtered, index);
    });
  }
});
