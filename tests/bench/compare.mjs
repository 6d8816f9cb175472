// Runs kite and its peers in turn, and reports their rates, their memory and kite's ratio to each peer.

import { ratios } from "./report.mjs";
import { FULL_RATE_MEMORY } from "./targets.mjs";

export const PROGRAMS = ["kite", "Node-RED", "smee-client", "webhook"];

/** `programs` has a timed run under each program's name, and `targets` the ratio that kite must reach against a peer. */
export async function compare({ options, report }, group, programs, targets = {}) {
  const chosen = Object.entries(programs).filter(([name]) => options.programs.includes(name));
  const { kite, ...peers } = await report.inTurn(Object.fromEntries(chosen));

  if (kite) report.throughput(group, "kite", kite, FULL_RATE_MEMORY);
  for (const [name, results] of Object.entries(peers)) {
    report.throughput(group, name, results);
    if (kite) report.figure(`${group}, kite to ${name}`, ratios(kite, results), "times", targets[name]);
  }
}
