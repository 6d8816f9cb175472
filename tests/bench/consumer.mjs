// Reads a socket sink and checks every byte, which also proves the count and the order.

import { once } from "node:events";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

const READ_BUFFER_BYTES = 256 * 1024;
const CONNECT_RETRY_MS = 10;

function countLines(bytes) {
  let lines = 0;
  for (let at = bytes.indexOf("\n"); at !== -1; at = bytes.indexOf("\n", at + 1)) lines++;
  return lines;
}

async function connectWhenListening(run, options) {
  for (;;) {
    const socket = connect(options);
    try {
      await once(socket, "connect");
      return socket;
    } catch (error) {
      if (error.code !== "ENOENT" && error.code !== "ECONNREFUSED") throw error;
      await sleep(CONNECT_RETRY_MS, undefined, { signal: run.signal });
    }
  }
}

/** `done` resolves when all of `expected` has been read. Any other byte fails the run. */
export async function startConsumer(run, path, expected) {
  let offset = 0;
  let finish;
  const done = new Promise((resolve) => {
    finish = resolve;
  });

  const callback = (size, buffer) => {
    if (!buffer.subarray(0, size).equals(expected.subarray(offset, offset + size))) {
      run.fail(new Error("the consumer read something other than the next event"));
      return false;
    }
    offset += size;
    if (offset === expected.length) finish();
    return true;
  };

  const onread = { buffer: Buffer.alloc(READ_BUFFER_BYTES), callback };
  const socket = await connectWhenListening(run, { path, onread });
  socket.on("error", (error) => run.fail(error));
  run.defer(() => socket.destroy());
  run.onFailure(() => `The consumer had read ${countLines(expected.subarray(0, offset))} good lines.`);
  return { done };
}
