// Node-RED with one flow: websocket in, json, switch, a function that prints the event, and an output.

import { writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Consumer } from "../consumer.mjs";
import { Handler } from "../handler.mjs";
import { timed } from "../proc.mjs";
import { startRelay } from "../relay.mjs";
import { withRun } from "../run.mjs";
import { numberOf, streamOf } from "../workloads.mjs";
import { spawnPeer, timePosts } from "./peer.mjs";

// With neither root it has no editor and opens no port.
const SETTINGS = {
  httpAdminRoot: false,
  httpNodeRoot: false,
  uiHost: "127.0.0.1",
  flowFile: "flows.json",
  credentialSecret: false,
  telemetry: { enabled: false, updateNotification: false },
  externalModules: { autoInstall: false, palette: { allowInstall: false }, modules: { allowInstall: false } },
  logging: { console: { level: "warn", metrics: false, audit: false } },
};

const PRINT_LINE = `msg.payload = JSON.stringify(msg.payload.event) + "\\n";
return msg;`;

const PRINT_REQUEST = `const { id, data } = msg.payload.event;
msg.headers = { "content-type": "application/json", "ce-id": id };
msg.payload = JSON.stringify(data);
return msg;`;

function flow(url, func, output) {
  const chain = [
    { type: "websocket in", client: "relay" },
    { type: "json", property: "payload", action: "obj" },
    { type: "switch", property: "payload.type", propertyType: "msg", rules: [{ t: "eq", v: "event", vt: "str" }] },
    { type: "function", func, outputs: 1 },
    output,
  ];
  const wiresFrom = (n) => (n + 1 < chain.length ? [[`node-${n + 1}`]] : []);
  return [
    { id: "flow", type: "tab" },
    { id: "relay", type: "websocket-client", path: url, wholemsg: "false" },
    ...chain.map((node, n) => ({ ...node, id: `node-${n}`, z: "flow", x: 0, y: 0, wires: wiresFrom(n) })),
  ];
}

async function start(run, func, output, { secure } = {}) {
  const home = run.makeFolder(tmpdir());
  const relay = await startRelay(run, { secure });
  writeFileSync(join(home, "settings.js"), `module.exports = ${JSON.stringify(SETTINGS)};`);
  writeFileSync(join(home, SETTINGS.flowFile), JSON.stringify(flow(relay.url, func, output)));
  const env = { NODE_EXTRA_CA_CERTS: relay.caFile };
  const { pid } = spawnPeer(run, home, "node-red/red.js", ["--userDir", home, "--no-telemetry"], env);
  return { pid, link: await relay.link };
}

export function nodeRedToSocket({ warmUp, stream }, { secure }) {
  return withRun(async (run) => {
    const consumer = new Consumer(run);
    const { port, connected } = await consumer.listen();
    // As a server, this node would listen on every interface.
    const output = { type: "tcp out", beserver: "client", host: "127.0.0.1", port };
    const { pid, link } = await start(run, PRINT_LINE, output, { secure });
    await connected;
    const deliver = ({ frames, lines }) => {
      link.send(frames);
      return consumer.expect(lines);
    };
    await deliver(warmUp);
    return timed(pid, stream.count, () => deliver(stream));
  });
}

export function nodeRedToHttp(batches) {
  return withRun(async (run) => {
    const handler = new Handler(run);
    const output = { type: "http request", method: "POST", url: await handler.listen(), ret: "txt", persist: true };
    const { pid, link } = await start(run, PRINT_REQUEST, output);
    const encode = (event) => streamOf([event], numberOf(event.id)).frames;
    return timePosts(pid, handler, batches, encode, (frames) => link.send(frames));
  });
}
