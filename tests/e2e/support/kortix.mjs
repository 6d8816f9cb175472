import { createHmac } from "node:crypto";
import { startHandler } from "./handler.mjs";
import { SECRET } from "./hooks.mjs";

/** A stand-in for one webhook trigger of Kortix. Signed requests get `answers` in turn, and 202 from then on. */
export async function startKortix(box, answers = []) {
  function answer({ url, headers, body }) {
    if (url !== "/v1/webhooks/projects/p-1/deploy") return 404;
    const signature = `sha256=${createHmac("sha256", SECRET).update(body).digest("hex")}`;
    return headers["x-kortix-signature"] === signature ? (answers.shift() ?? 202) : 401;
  }
  const handler = await startHandler(box, { answer });
  const url = `http://${handler.address}`;
  const sink = { type: "kortix", api_url: url, project_id: "p-1", trigger: "deploy", secret_env: "HOOK_SECRET" };
  return Object.assign(handler, { url, sink: (options) => ({ ...sink, ...options }) });
}
