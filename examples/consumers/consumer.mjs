#!/usr/bin/env node
// A consumer for kite's socket sink with "ack": true. Usage: consumer.mjs SOCKET
import { once } from "node:events";
import net from "node:net";
import { setTimeout as pause } from "node:timers/promises";

const RECONNECT_MS = 500;

/** Your work goes here. An event can come twice; its `source` and `id` identify it. */
async function handle({ id, type }) {
  await new Promise((resolve, reject) => {
    process.stdout.write(`${JSON.stringify({ id, type })}\n`, (error) => (error ? reject(error) : resolve()));
  });
}

/** Unlike node:readline, this drops a last line that a disconnect cut. kite sends it again, whole. */
async function* wholeLines(socket) {
  let partial = "";
  for await (const text of socket.setEncoding("utf8")) {
    const pieces = text.split("\n");
    pieces[0] = partial + pieces[0];
    partial = pieces.pop();
    yield* pieces;
  }
}

async function consume(path) {
  const socket = net.connect(path);
  await once(socket, "connect");
  console.error("connected");
  for await (const line of wholeLines(socket)) {
    try {
      const { seq, event } = JSON.parse(line);
      await handle(event);
      socket.write(`{"ack":${seq}}\n`);
    } catch (error) {
      // Without an ack, the sink's `timeout` makes this a failed attempt.
      console.error(`not acknowledged: ${error}`);
    }
  }
}

if (process.argv.length !== 3) {
  console.error("Usage: consumer.mjs SOCKET");
  process.exit(1);
}
const path = process.argv[2];

// As a container's first process, it would otherwise ignore SIGTERM.
process.on("SIGTERM", () => process.exit(0));

for (let lastReason; ; await pause(RECONNECT_MS)) {
  let reason = "disconnected";
  try {
    await consume(path);
    lastReason = undefined;
  } catch (error) {
    reason = error.message;
  }
  if (reason !== lastReason) console.error(`waiting for ${path}: ${reason}`);
  lastReason = reason;
}
