// wrk as the sender of signed webhooks. They are signed beforehand, so it only puts an id into each.

import { writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { timed } from "../proc.mjs";
import { HOOK_PATH, webhookAt } from "../webhooks.mjs";
import { GITHUB_PAYLOADS, deliveryId } from "../workloads.mjs";

export const CONNECTIONS = 32;
const SCRIPT = fileURLToPath(new URL("wrk.lua", import.meta.url));

/** The request's text before its id, and after it. A zero byte ends each. */
function template(address, { id, headers, body }) {
  const lines = Object.entries({ Host: address, ...headers }).map(([name, value]) => `${name}: ${value}\r\n`);
  return `POST ${HOOK_PATH} HTTP/1.1\r\n${lines.join("").replace(id, "\0")}\r\n${body}\0`;
}

/** Times the process `pid` as it takes the webhooks 1 to `count`, until all are answered and `delivered` has resolved. */
export async function timeWebhooks(run, { pid, address }, count, delivered) {
  const cwd = run.makeFolder(tmpdir());
  writeFileSync(join(cwd, "templates"), GITHUB_PAYLOADS.map((_, n) => template(address, webhookAt(n + 1))).join(""));
  writeFileSync(join(cwd, "ids"), Array.from({ length: count }, (_, n) => `${deliveryId(n + 1)}\n`).join(""));

  const load = ["--threads", "1", "--connections", `${CONNECTIONS}`, "--duration", "1h"];
  const args = [...load, "--script", SCRIPT, `http://${address}`, "--", "templates", "ids"];
  const { child } = run.spawn("wrk", args, { cwd, env: { PATH: process.env.PATH } });
  const output = createInterface(child.stdout);
  const printed = (word) => new Promise((found) => output.on("line", (line) => line === word && found()));
  const finished = printed("finished");
  await printed("started");
  return timed(pid, count, () => Promise.all([finished, delivered]), [child.pid]);
}
