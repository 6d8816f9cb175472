import assert from "node:assert/strict";
import { kiteCommand, writeManifest } from "./support/kite.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { callsOf, installAgents, loop, writeWorkflow } from "./support/skill-loop.mjs";
import { check, reportOf } from "./support/trust.mjs";

const SINK = { type: "skill_loop", config: "skill-loop.yml" };
const WORKFLOW = `default_entrypoint: plan
router: {runtime: claude}
max_iterations: 10
skills:
  plan:
    agent: {runtime: codex}
    next:
      - {id: go, criteria: Ready., skill: work}
      - {id: quit, criteria: Hopeless., done: true}
  work:
    next: [{id: end, done: true}]
`;

/** What `kite validate` and `kite loop run` make of the workflow, after one replacement. */
async function readBothWays(box, before, after) {
  assert.ok(WORKFLOW.includes(before));
  installAgents(box);
  writeWorkflow(box, WORKFLOW.replace(before, after));
  writeManifest(box, { sink: SINK });
  return [await kiteCommand(box, ["validate"]), await loop(box, "run", "--entrypoint", "work")];
}

topic("a workflow file", () => {
  for (const [what, before, after, line, message] of [
    ["no entry point", "default_entrypoint: plan", "name: x", 1, "default_entrypoint"],
    ["an unknown entry point", "point: plan", "point: gone", 1, 'no skill "gone"; expected one of plan, work'],
    ["an unknown target", "skill: work", "skill: gone", 8, 'no skill "gone"'],
    ["a route without a target", ", skill: work", "", 8, 'needs "skill", or "done"'],
    ["a blocked route without a target", "skill: work", "blocked: true", 8, "to resume at"],
    ["a skill with an empty list of routes", "[{id: end, done: true}]", "[]", 11, "next"],
    ["a skill without routes", "next: [{id: end, done: true}]", "agent: {}", 11, "next"],
    ["a repeated route id", "id: quit", "id: go", 9, 'another route has the id "go"'],
    ["several routes without criteria", "criteria: Hopeless., ", "", 9, 'needs "criteria"'],
    ["several routes without a router", "router: {runtime: claude}", "name: x", 8, 'need a "router"'],
    ["done with a skill", "id: end,", "id: end, skill: plan,", 11, '"done" cannot have'],
    ["done with blocked", "id: end,", "id: end, blocked: true,", 11, '"done" cannot have'],
    ["an unknown runtime", "codex", "gemini", 6, "cursor-cli"],
    ["an unknown runtime for the router", "claude", "gemini", 2, "cursor-cli"],
    ["a schedule with seconds", "max_iterations: 10", 'schedule: "* * * * * *"', 3, "five fields"],
  ]) {
    scenario(`${what} is refused`, async (box) => {
      for (const { status, stderr } of await readBothWays(box, before, after)) {
        assert.equal(status, 2);
        assert.match(stderr, new RegExp(`skill-loop\\.yml:${line}:\\d+: error: .*${message}`));
      }
      assert.deepEqual(callsOf(box), []);
    });
  }

  scenario("unknown keys only warn, at every level", async (box) => {
    const edited = "colour: red\nskills:\n  more: {a: 1, agent: {b: 1}, next: [{id: x, done: true, c: 1}]}";
    for (const { status, stdout, stderr } of await readBothWays(box, "skills:", edited)) {
      const lines = [...(stdout + stderr).matchAll(/skill-loop\.yml:(\d+):\d+: warning: .*unknown key/g)];
      assert.deepEqual([status, ...lines.map(([, line]) => line)], [0, "4", "6", "6", "6"]);
    }
  });

  for (const [before, after, pointer, field, direction] of [
    ["runtime: codex", "runtime: codex, args: [--yolo]", "/skills/plan/agent/args", "executor", "expansion"],
    ["max_iterations: 10", "max_iterations: 5", "/max_iterations", "budget", "narrowing"],
    ["Ready.", "Always.", "/skills/plan/next/", "executor", "expansion"],
  ]) {
    scenario(`kite trust sees ${after}`, async (box) => {
      writeWorkflow(box, WORKFLOW, "trusted/skill-loop.yml");
      writeWorkflow(box, WORKFLOW.replace(before, after));
      const manifest = { name: "test", sink: SINK };
      const [change, ...others] = reportOf(await check(box, manifest, manifest)).changes;
      assert.deepEqual(others, []);
      assert.deepEqual([change.resource, change.field, change.direction], ["skill-loop.yml", field, direction]);
      assert.ok(change.path.startsWith(pointer), change.path);
      const { stdout } = await kiteCommand(box, ["trust", "diff", "trusted/kite.json", "kite.json"]);
      assert.ok(stdout.includes(`skill-loop.yml#${pointer}`), stdout);
    });
  }
});
