// Debian's `webhook`, with one hook that verifies GitHub's signature and has no command to run.

import { existsSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { connectWhenListening, freeAddress } from "../net.mjs";
import { withRun } from "../run.mjs";
import { SECRET, requireForgeryRefused } from "../webhooks.mjs";
import { timeWebhooks } from "./wrk.mjs";

const PLACES = ["/usr/bin/webhook", fileURLToPath(new URL("../../.tools/webhook", import.meta.url))];
const HOOK = {
  id: "github",
  "trigger-rule": {
    match: { type: "payload-hmac-sha256", secret: SECRET, parameter: { source: "header", name: "X-Hub-Signature-256" } },
  },
  // The default is 200, which would pass for success.
  "trigger-rule-mismatch-http-response-code": 401,
};

export function webhookDrops(count) {
  const program = PLACES.find(existsSync);
  if (!program) throw new Error("there is no webhook: run scripts/setup bench");
  return withRun(async (run) => {
    const cwd = run.makeFolder(tmpdir());
    writeFileSync(join(cwd, "hooks.json"), JSON.stringify([HOOK]));
    const address = await freeAddress();
    const [host, port] = address.split(":");
    const { child } = run.spawn(program, ["-hooks", "hooks.json", "-ip", host, "-port", port], { cwd, stdout: "ignore" });
    await connectWhenListening(run, { host, port });

    const result = await timeWebhooks(run, { pid: child.pid, address }, count);
    await requireForgeryRefused(address);
    return result;
  });
}
