// The events that the benchmark sends. The bytes of a timed run are made here, before its clock starts.

import { createRequire } from "node:module";
import { Sender } from "ws";

const require = createRequire(import.meta.url);

const SMALL_EVENT_BYTES = 480;
const ID_NUMBER_DIGITS = 12;
const CHUNKS_IN_A_RUN = 20;
const TEXT_FRAME = { fin: true, opcode: 1, mask: false, readOnly: true, rsv1: false };
const NEWLINE = Buffer.from("\n");

/** `name` is GitHub's name for the event, and `data` the payload as JSON. */
export const GITHUB_PAYLOADS = require("@octokit/webhooks-examples").flatMap(({ name, examples }) =>
  examples.map((example) => ({ name, data: JSON.stringify(example) })),
);

/** Scattered like real delivery ids; ascending ones would flatter the queue's index. */
export function deliveryId(number) {
  const scattered = (Math.imul(number, 0x9e3779b1) >>> 0).toString(16).padStart(8, "0");
  return `${scattered}-0000-4000-8000-${String(number).padStart(ID_NUMBER_DIGITS, "0")}`;
}

/** `data` is the payload as JSON, and `text` the whole event. */
export function cloudEvent(seq, type, data, source = "https://github.com/octocat/hello-world") {
  const id = deliveryId(seq);
  const attributes = JSON.stringify({
    specversion: "1.0",
    id,
    source,
    type,
    time: "2025-01-01T00:00:00Z",
    datacontenttype: "application/json",
  });
  return { id, type, data, text: `${attributes.slice(0, -1)},"data":${data}}` };
}

function githubEvent(seq) {
  const { name, data } = GITHUB_PAYLOADS[(seq - 1) % GITHUB_PAYLOADS.length];
  return cloudEvent(seq, `com.github.${name}`, data);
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
    return withText(seq, filler.slice(start, start + SMALL_EVENT_BYTES - withText(seq, "").text.length));
  };
}

/** `count` is the events in one run of kite, and `eventAt(n)` gives the event with the number `n`. */
export const WORKLOADS = {
  github: { name: "github", title: "GitHub events", eventAt: githubEvent, count: 329 * 40 },
  small: { name: "small", title: "Small events", eventAt: smallEvents(), count: 100_000 },
};

/** The number that `deliveryId` put into an id. */
export function numberOf(id) {
  return Number(id.slice(-ID_NUMBER_DIGITS));
}

/**
 * Serialises events, whose seqs start at `first`. `frames` is what the relay writes,
 * and `lines` what a socket consumer must read.
 */
export function streamOf(events, first) {
  const messages = events.map(({ text }, index) => Buffer.from(`{"type":"event","seq":${first + index},"event":${text}}`));
  return {
    first,
    last: first + events.length - 1,
    count: events.length,
    frames: Buffer.concat(messages.flatMap((message) => Sender.frame(message, TEXT_FRAME))),
    lines: Buffer.concat(events.flatMap(({ text }) => [Buffer.from(text), NEWLINE])),
  };
}

export function eventsOf(workload, count, first = 1) {
  return Array.from({ length: count }, (_, index) => workload.eventAt(first + index));
}

export function serialise(workload, count, first = 1) {
  return streamOf(eventsOf(workload, count, first), first);
}

/** The events 1 to `count` as a series of streams, for when they would not fit in memory at once. */
export function* inChunks(workload, count) {
  const size = Math.ceil(workload.count / CHUNKS_IN_A_RUN);
  for (let first = 1; first <= count; first += size) yield serialise(workload, Math.min(size, count - first + 1), first);
}
