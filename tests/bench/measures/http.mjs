// From the sender to an HTTP handler, as fast as it goes: kite against smee-client and Node-RED.

import { compare } from "../compare.mjs";
import { kiteToHttp } from "../programs/kite.mjs";
import { nodeRedToHttp } from "../programs/node-red.mjs";
import { smeeToHttp } from "../programs/smee.mjs";
import { whole } from "../report.mjs";
import { eventsOf } from "../workloads.mjs";

const CONCURRENCY = 16;
const PEER_EVENTS = 329 * 10;
const OVER_SMEE = { github: { atLeast: 4 } };

export async function measure(context) {
  const { options, report } = context;
  for (const workload of options.workloads("github")) {
    const events = eventsOf(workload, options.events ?? workload.count);
    const peerEvents = options.atMost(PEER_EVENTS);
    const forPeer = { events: eventsOf(workload, peerEvents), warmUp: eventsOf(workload, peerEvents, peerEvents + 1) };

    report.heading(`http, ${workload.name}: ${whole(events.length)} events, or ${whole(peerEvents)} for a peer`);
    const programs = {
      "smee-client": () => smeeToHttp(forPeer),
      kite: () => kiteToHttp(options, events, CONCURRENCY),
      "Node-RED": () => nodeRedToHttp(forPeer),
    };
    await compare(context, `${workload.title} to HTTP`, programs, { "smee-client": OVER_SMEE[workload.name] });
  }
}
