// From the sender to an HTTP handler, as fast as it goes: kite against smee-client and Node-RED.

import { kiteToHttp } from "../programs/kite.mjs";
import { nodeRedToHttp } from "../programs/node-red.mjs";
import { smeeToHttp } from "../programs/smee.mjs";
import { ratios, whole } from "../report.mjs";
import { BUSY_MEMORY } from "../targets.mjs";
import { eventsOf } from "../workloads.mjs";

const CONCURRENCY = 16;
const PEER_EVENTS = 329 * 10;
const OVER_SMEE = { github: { atLeast: 3 } };

export async function measure({ options, report }) {
  for (const workload of options.workloads("github")) {
    const events = eventsOf(workload, options.events ?? workload.count);
    const peerEvents = options.atMost(PEER_EVENTS);
    const forPeer = { events: eventsOf(workload, peerEvents), warmUp: eventsOf(workload, peerEvents, peerEvents + 1) };

    report.heading(`http, ${workload.name}: ${whole(events.length)} events, or ${whole(peerEvents)} for a peer`);
    const results = await report.inTurn({
      "smee-client": () => smeeToHttp(forPeer),
      kite: () => kiteToHttp(options, events, CONCURRENCY),
      "Node-RED": () => nodeRedToHttp(forPeer),
    });

    const group = `${workload.title} to HTTP`;
    report.throughput(group, "kite", results.kite, BUSY_MEMORY);
    report.throughput(group, "smee-client", results["smee-client"]);
    report.throughput(group, "Node-RED", results["Node-RED"]);
    const overSmee = ratios(results.kite, results["smee-client"]);
    report.figure(`${group}, kite to smee-client`, overSmee, "times", OVER_SMEE[workload.name]);
    report.figure(`${group}, kite to Node-RED`, ratios(results.kite, results["Node-RED"]), "times");
  }
}
