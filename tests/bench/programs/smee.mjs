// smee-client's own command, fed by a stand-in for its server: one server-sent event for each webhook.

import { once } from "node:events";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { Handler } from "../handler.mjs";
import { withRun } from "../run.mjs";
import { spawnPeer, timePosts } from "./peer.mjs";

// The current release needs Node.js 20, and Debian 12 has 18.
const PACKAGE = parseInt(process.versions.node) >= 20 ? "smee-client" : "smee-client-for-node-18";

/** smee-client posts `body`, with the other keys as headers. */
function encode({ id, type, data }) {
  return Buffer.from(`data: {"ce-id":"${id}","ce-type":"${type}","body":${data},"query":{}}\n\n`);
}

export function smeeToHttp(batches) {
  return withRun(async (run) => {
    const handler = new Handler(run);
    const target = await handler.listen();
    const server = createServer();
    run.defer(() => {
      server.close();
      server.closeAllConnections();
    });
    await once(server.listen(0, "127.0.0.1"), "listening");

    const url = `http://127.0.0.1:${server.address().port}/channel`;
    const { pid } = spawnPeer(run, run.makeFolder(tmpdir()), `${PACKAGE}/bin/smee.js`, ["--url", url, "--target", target]);
    const [, channel] = await once(server, "request");
    channel.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
    return timePosts(pid, handler, batches, encode, (message) => channel.write(message));
  });
}
