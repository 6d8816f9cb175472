// From a WebSocket to a socket, as fast as it goes: kite against Node-RED. `wss` is the same over TLS.

import { compare } from "../compare.mjs";
import { kiteToSocket } from "../programs/kite.mjs";
import { nodeRedToSocket } from "../programs/node-red.mjs";
import { whole } from "../report.mjs";
import { serialise } from "../workloads.mjs";

const PEER_EVENTS = { github: 329 * 15, small: 20_000 };
const VARIANTS = {
  socket: {
    title: "to a socket",
    workloads: ["github", "small"],
    overNodeRed: { github: { atLeast: 3 }, small: { atLeast: 6 } },
  },
  wss: { title: "over TLS to a socket", workloads: ["github"], secure: true },
};

export const names = Object.keys(VARIANTS);

async function measureWorkload(context, name, workload) {
  const { options, report } = context;
  const { title, secure, overNodeRed } = VARIANTS[name];
  const stream = serialise(workload, options.events ?? workload.count);
  const peerEvents = options.atMost(PEER_EVENTS[workload.name]);
  const forPeer = { stream: serialise(workload, peerEvents), warmUp: serialise(workload, peerEvents, peerEvents + 1) };

  report.heading(`${name}, ${workload.name}: ${whole(stream.count)} events, or ${whole(peerEvents)} for Node-RED`);
  const programs = {
    "Node-RED": () => nodeRedToSocket(forPeer, { secure }),
    kite: () => kiteToSocket(options, stream, { secure }),
  };
  await compare(context, `${workload.title} ${title}`, programs, { "Node-RED": overNodeRed?.[workload.name] });
}

export async function measure(context) {
  const { only, workloads } = context.options;
  for (const name of names.filter((name) => only.includes(name))) {
    for (const workload of workloads(...VARIANTS[name].workloads)) await measureWorkload(context, name, workload);
  }
}
