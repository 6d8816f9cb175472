// A long list of `drop` rules, of every common kind, that lets all of the benchmark's events through.

import { cloudEvent } from "./workloads.mjs";

// Those with a GitHub type pass that test for the benchmark's events, so their other keys have to be checked.
const KINDS = [
  (n) => ({ type: `com.vendor${n}.invoice.paid` }),
  (n) => ({ type: `com.service${n}.*` }),
  (n) => ({ actor: `release-bot-${n}` }),
  (n) => ({ type: "com.github.*", actor: `ci-${n}-*` }),
  (n) => ({ type: "com.github.push", ref: `refs/heads/archive-${n}` }),
  (n) => ({ source: "github", ref: `refs/heads/renovate-${n}/**` }),
  (n) => ({ source: `https://github.com/octocat/retired-${n}` }),
  (n) => ({ type: "com.github.{status,check_run}", source: `https://github.com/team-${n}/*` }),
  (n) => ({ where: { "data.repository.full_name": { eq: `octocat/mirror-${n}` } } }),
  (n) => ({ type: "com.github.status", where: { "data.state": { in: [`queued-${n}`, `skipped-${n}`, `stale-${n}`] } } }),
  (n) => ({ source: "github", where: { "data.sender.login": { glob: `*-runner-${n}` } } }),
  (n) => ({ type: "com.github.*", where: { "data.description": { regex: `\\[skip (ci|deploy)-${n}\\]` } } }),
];

export function dropRules(count) {
  return Array.from({ length: count }, (_, n) => KINDS[n % KINDS.length](n));
}

/** An event that only the last rule with a regex drops. */
export function droppedEvent(count) {
  const rule = count - (count % KINDS.length) - 1;
  return cloudEvent(0, "com.github.status", JSON.stringify({ description: `Bump the version [skip ci-${rule}]` }));
}
