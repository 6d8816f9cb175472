// From a WebSocket to a socket, as fast as it goes: kite against Node-RED and the bare receive loop.

import { bareLoop } from "../programs/bare.mjs";
import { kiteToSocket } from "../programs/kite.mjs";
import { nodeRedToSocket } from "../programs/node-red.mjs";
import { column, percents, ratios, whole } from "../report.mjs";
import { BUSY_MEMORY } from "../targets.mjs";
import { serialise } from "../workloads.mjs";

const PLANS = {
  github: { peerEvents: 329 * 15, overNodeRed: { atLeast: 1.5 }, ofBareLoop: { atLeast: 75 } },
  small: { peerEvents: 20_000, overNodeRed: { atLeast: 5 } },
};

export async function measure({ options, report }) {
  for (const workload of options.workloads("github", "small")) {
    const plan = PLANS[workload.name];
    const stream = serialise(workload, options.events ?? workload.count);
    const peerEvents = options.atMost(plan.peerEvents);
    const forPeer = { stream: serialise(workload, peerEvents), warmUp: serialise(workload, peerEvents, peerEvents + 1) };

    report.heading(`socket, ${workload.name}: ${whole(stream.count)} events, or ${whole(peerEvents)} for Node-RED`);
    const results = await report.inTurn({
      "Node-RED": () => nodeRedToSocket(forPeer),
      kite: () => kiteToSocket(options, stream),
      "bare loop": () => bareLoop(options, stream),
    });

    const group = `${workload.title} to a socket`;
    report.throughput(group, "kite", results.kite, BUSY_MEMORY);
    report.throughput(group, "Node-RED", results["Node-RED"]);
    report.figure(`${group}, bare loop`, column(results["bare loop"], "rate"), "a second");
    report.figure(`${group}, kite to Node-RED`, ratios(results.kite, results["Node-RED"]), "times", plan.overNodeRed);
    report.figure(`${group}, kite to the bare loop`, percents(results.kite, results["bare loop"]), "%", plan.ofBareLoop);
  }
}
