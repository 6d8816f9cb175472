// Local addresses, and connections to programs that are still starting.

import { once } from "node:events";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

const CONNECT_RETRY_MS = 10;

export async function freeAddress() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return `127.0.0.1:${port}`;
}

/** Takes the options of `net.connect`. The socket lasts as long as the run, which fails if the socket does. */
export async function connectWhenListening(run, options) {
  for (;;) {
    const socket = connect(options);
    try {
      await once(socket, "connect");
      run.defer(() => socket.destroy());
      return socket.on("error", (error) => run.fail(error));
    } catch (error) {
      if (error.code !== "ENOENT" && error.code !== "ECONNREFUSED") throw error;
      await sleep(CONNECT_RETRY_MS, undefined, { signal: run.signal });
    }
  }
}
