// The events that the benchmark sends. All bytes are made here, before any clock starts.

import { createRequire } from "node:module";
import { Sender } from "ws";

const require = createRequire(import.meta.url);

const SMALL_EVENT_BYTES = 480;
const TEXT_FRAME = { fin: true, opcode: 1, mask: false, readOnly: true, rsv1: false };
const NEWLINE = Buffer.from("\n");

function cloudEvent(seq, type, dataJson) {
  // Scattered like real delivery ids; ascending ones would flatter the queue's index.
  const scattered = (Math.imul(seq, 0x9e3779b1) >>> 0).toString(16).padStart(8, "0");
  const attributes = JSON.stringify({
    specversion: "1.0",
    id: `${scattered}-0000-4000-8000-${String(seq).padStart(12, "0")}`,
    source: "https://github.com/octocat/hello-world",
    type,
    time: "2025-01-01T00:00:00Z",
    datacontenttype: "application/json",
  });
  return `${attributes.slice(0, -1)},"data":${dataJson}}`;
}

function githubEvents() {
  const payloads = require("@octokit/webhooks-examples").flatMap(({ name, examples }) =>
    examples.map((example) => [`com.github.${name}`, JSON.stringify(example)]),
  );
  return (seq) => cloudEvent(seq, ...payloads[(seq - 1) % payloads.length]);
}

function smallEvents() {
  const withText = (seq, description) => {
    const data = { id: seq, state: "success", description, sender: { login: "octocat" } };
    return cloudEvent(seq, "com.github.status", JSON.stringify(data));
  };
  const filler = require("@octokit/webhooks-examples")
    .map(({ description }) => description.replace(/[^\w ]/g, ""))
    .join(" ");
  return (seq) => {
    const start = (seq * 31) % (filler.length - SMALL_EVENT_BYTES);
    return withText(seq, filler.slice(start, start + SMALL_EVENT_BYTES - withText(seq, "").length));
  };
}

/** `minRatio` is the share of the bare loop's rate that kite must reach, where there is such a target. */
export const WORKLOADS = {
  github: { events: githubEvents, count: 329 * 40, minRatio: 0.6 },
  small: { events: smallEvents, count: 150_000 },
};

/**
 * Serialises `count` events: `frames` is what the relay writes, `messageBytes` the size of the
 * messages in it, and `lines` what a socket consumer must read.
 */
export function serialise(workload, count) {
  const eventAt = workload.events();
  const frames = [];
  const lines = [];
  let messageBytes = 0;
  for (let seq = 1; seq <= count; seq++) {
    const event = eventAt(seq);
    const message = Buffer.from(`{"type":"event","seq":${seq},"event":${event}}`);
    messageBytes += message.length;
    frames.push(...Sender.frame(message, TEXT_FRAME));
    lines.push(Buffer.from(event), NEWLINE);
  }
  return { count, messageBytes, frames: Buffer.concat(frames), lines: Buffer.concat(lines) };
}
