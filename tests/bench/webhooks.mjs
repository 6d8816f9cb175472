// GitHub's payloads as signed webhooks, with the headers that GitHub sends.

import { createHmac } from "node:crypto";
import { once } from "node:events";
import { request } from "node:http";
import { GITHUB_PAYLOADS, deliveryId } from "./workloads.mjs";

export const SECRET = "bench-secret";
export const HOOK_PATH = "/hooks/github";

function sign({ name, data }, secret) {
  const body = Buffer.from(data);
  const headers = {
    "User-Agent": "GitHub-Hookshot/0a1b2c3",
    Accept: "*/*",
    "Content-Type": "application/json",
    "Content-Length": body.length,
    "X-GitHub-Event": name,
    "X-GitHub-Hook-ID": 292430182,
    "X-GitHub-Hook-Installation-Target-ID": 79929171,
    "X-GitHub-Hook-Installation-Target-Type": "repository",
    "X-Hub-Signature": `sha1=${createHmac("sha1", secret).update(body).digest("hex")}`,
    "X-Hub-Signature-256": `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`,
  };
  return { headers, body };
}

const SIGNED = GITHUB_PAYLOADS.map((payload) => sign(payload, SECRET));

function withId({ headers, body }, number) {
  const id = deliveryId(number);
  return { id, headers: { ...headers, "X-GitHub-Delivery": id }, body };
}

/** The payloads repeat, but each number from 1 on has a delivery id of its own. */
export const webhookAt = (number) => withId(SIGNED[(number - 1) % SIGNED.length], number);

/** Resolves to the status of the answer. */
export async function post(address, { headers, body }, agent = false) {
  const sent = request(`http://${address}${HOOK_PATH}`, { method: "POST", headers, agent });
  const [response] = await once(sent.end(body), "response");
  await once(response.resume(), "end");
  return response.statusCode;
}

/** Shows that the program at `address` verifies signatures. */
export async function requireForgeryRefused(address) {
  const status = await post(address, withId(sign(GITHUB_PAYLOADS[0], "another-secret"), 0));
  if (status < 400) throw new Error(`a webhook with a wrong signature was answered ${status}`);
}
