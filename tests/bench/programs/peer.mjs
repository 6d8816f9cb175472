// What the peers have in common: they run on Node.js, need a warm-up, and post without limit.

import { fileURLToPath } from "node:url";
import { timed } from "../proc.mjs";

// Left alone, both peers open a connection for every event that they have read, and are slower for it.
const POSTS_UNDER_WAY = 64;

/** `script` is a path within the peers' node_modules. */
export function spawnPeer(run, home, script, args, moreEnv = {}) {
  const path = fileURLToPath(new URL(`../node_modules/${script}`, import.meta.url));
  const env = { HOME: home, NODE_ENV: "production", ...moreEnv };
  return run.spawn(process.execPath, [path, ...args], { cwd: home, env, stdout: "ignore" }).child;
}

/** Times a peer that posts to `handler` each event that it gets as `send(encode(event))`. */
export async function timePosts(pid, handler, { warmUp, events }, encode, send) {
  const prepare = (batch) => {
    const messages = batch.map(encode);
    let sent = 0;
    const sendNext = () => sent < messages.length && send(messages[sent++]);
    const handled = handler.expect(batch, sendNext);
    return () => {
      while (sent < Math.min(POSTS_UNDER_WAY, messages.length)) sendNext();
      return handled;
    };
  };
  await prepare(warmUp)();
  return timed(pid, events.length, prepare(events));
}
