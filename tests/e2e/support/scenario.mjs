import { describe, it } from "node:test";
import { Sandbox } from "./sandbox.mjs";

const SCENARIOS_AT_ONCE = 8;
const SCENARIO_TIMEOUT_MS = 300_000;
const LOG_LINES_SHOWN = 25;

/** A group of scenarios. They mostly wait, and share nothing, so they run side by side. */
export function topic(name, define) {
  describe(name, { concurrency: SCENARIOS_AT_ONCE }, define);
}

/** A test that is given a fresh Sandbox. When it fails, the report shows what its programs logged. */
export function scenario(name, ...optionsAndBody) {
  const body = optionsAndBody.pop();
  const [options] = optionsAndBody;
  it(name, { timeout: SCENARIO_TIMEOUT_MS, ...options }, async (t) => {
    const box = new Sandbox();
    try {
      await body(box, t);
    } catch (error) {
      const logged = box.programs.flatMap((program) => program.stderr.split("\n").filter(Boolean));
      for (const line of logged.slice(-LOG_LINES_SHOWN)) t.diagnostic(line.slice(0, 300));
      throw error;
    } finally {
      await box.close();
    }
  });
}
