// What the fault campaign and the soak share: the command line, a rig that is always cleared away, and the verdict.
import { spawnSync } from "node:child_process";
import { randomInt } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { KITE } from "../e2e/support/kite.mjs";
import { Sandbox } from "../e2e/support/sandbox.mjs";
import { Journal } from "./journal.mjs";
import { Rig } from "./rig.mjs";

const CHECKER = fileURLToPath(new URL("checker/main.mjs", import.meta.url));

/** Reads `--seed` and the given options, all of which are positive numbers. */
export function readOptions(script, defaults) {
  const all = { seed: randomInt(1, 2 ** 31), ...defaults };
  const names = Object.keys(all);
  try {
    const { values } = parseArgs({ options: Object.fromEntries(names.map((name) => [name, { type: "string" }])) });
    for (const [name, text] of Object.entries(values)) {
      all[name] = Number(text);
      if (!(all[name] > 0 && Number.isFinite(all[name]))) throw new Error(`--${name} needs a number above 0`);
    }
    return all;
  } catch (error) {
    console.error(`${error.message}\nUsage: ${script} ${names.map((name) => `[--${name} N]`).join(" ")}`);
    return process.exit(2);
  }
}

/** Runs `drive(rig)`, which gives whether it is content, and then the checker. The evidence of a failure is kept. */
export async function runChecked({ makeDisk, ...settings }, drive) {
  const evidence = fs.mkdtempSync(path.join(os.tmpdir(), "kite-journal-"));
  const journalPath = path.join(evidence, "journal.jsonl");
  const [box, journal] = [new Sandbox(), new Journal(journalPath)];
  const interrupted = new Promise((_, reject) => {
    for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => reject(new Error(`got ${signal}`)));
    process.on("uncaughtException", reject);
  });
  const run = async () => {
    const rig = new Rig(box, journal, await makeDisk(box), settings);
    await rig.open();
    const isContent = await drive(rig);
    await rig.finish();
    return isContent;
  };

  let passed = false;
  try {
    passed = await Promise.race([run(), interrupted]);
  } catch (error) {
    console.error(error);
    journal.add("trouble", { message: `the run broke off: ${error.message}` });
  }
  journal.close();
  await box.close();
  // A run that was interrupted may have started a process during the clearing.
  for (const program of box.programs) program.child.kill("SIGKILL");

  passed = spawnSync(process.execPath, [CHECKER, journalPath], { stdio: "inherit" }).status === 0 && passed;
  if (passed) {
    fs.rmSync(evidence, { recursive: true });
    console.log(`PASSED with seed ${settings.seed}`);
  } else {
    const logs = box.programs.filter(({ child, stderr }) => stderr && child.spawnargs.includes(KITE));
    const text = logs.map(({ child, stderr }) => `== ${child.spawnargs.join(" ")}\n${stderr}`).join("");
    fs.writeFileSync(path.join(evidence, "kite.log"), text);
    console.log(`FAILED with seed ${settings.seed}. The journal and kite's logs are in ${evidence}`);
  }
  process.exit(passed ? 0 : 1);
}
