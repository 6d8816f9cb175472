import assert from "node:assert/strict";
import fs from "node:fs";
import { fileURLToPath } from "node:url";
import { KITE } from "./support/kite.mjs";
import { Program } from "./support/program.mjs";
import { scenario } from "./support/scenario.mjs";
import { isRunning } from "./support/system.mjs";
import { until } from "./support/until.mjs";

const DEMO = fileURLToPath(new URL("../../scripts/demo", import.meta.url));

/** Runs the demo as a process group, on a kite that notes its pid and first runs the shell's `prelude`. */
function startDemo(box, prelude = "") {
  fs.mkdirSync(box.path("tmp"));
  box.script("kite", `echo $$ >> '${box.path("pids")}'\n${prelude}\nexec '${KITE}' "$@"`);
  const env = { KITE_BIN: box.path("kite"), TMPDIR: box.path("tmp"), KITE_API_KEY: "the user's own" };
  const demo = new Program(box, ["setsid", DEMO], { env });
  box.defer(() => demo.stop());
  return demo;
}

async function assertNothingLeft(box) {
  await until(() => !box.lines("pids").some(isRunning), { what: "the demo's kites to end" });
  assert.deepEqual(fs.readdirSync(box.path("tmp")), []);
  assert.ok(!box.exists(".config") && !box.exists("data"), "it wrote to the user's folders");
}

scenario("the demo takes webhooks to a socket consumer, filtered and scored", async (box) => {
  const demo = startDemo(box);
  assert.equal(await demo.ended(), 0, demo.stderr);
  const consumed = demo.lines.map((line) => /^#(\d+) +(\w+)/.exec(line)?.slice(1).join(" ")).filter(Boolean);
  assert.deepEqual(consumed, ["2 normal", "5 critical", "7 normal", "8 low", "10 normal", "11 high", "12 critical"]);
  assert.equal(demo.lines.filter((line) => /^ *\d+ +filtered/.test(line)).length, 5);
  await assertNothingLeft(box);
});

scenario("the demo fails when an event does not arrive", async (box) => {
  const demo = startDemo(box, `case "$*" in *12.json) kill "$(sed -n 2p '${box.path("pids")}')" ;; esac`);
  assert.equal(await demo.ended(), 1);
  assert.match(demo.stderr, /not all of the 7 events arrived/);
  await assertNothingLeft(box);
});

scenario("Ctrl-C ends the demo, and leaves nothing behind", async (box) => {
  const gate = box.gate();
  const demo = startDemo(box, `[ "$1" != send ] || { cd '${box.dir}'; touch sending; ${gate.wait}; }`);
  await until(() => box.exists("sending"));
  process.kill(-demo.pid, "SIGINT");
  assert.equal(await demo.ended(), 130);
  await assertNothingLeft(box);
});
