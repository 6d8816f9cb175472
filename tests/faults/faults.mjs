import { setTimeout as pause } from "node:timers/promises";
import { until } from "../e2e/support/until.mjs";
import { Random } from "./random.mjs";

/** Another fault may keep the awaited observation from coming. */
const LONGEST_AMBUSH_MS = 400;

async function restart(rig, name, signal) {
  await rig.end(name, signal);
  await rig.start(name);
}

/** Kills in the very handler that sees the `count`th such observation, so the kite gets next to no further. */
async function killAt(rig, name, observation, count = 1) {
  await new Promise((resolve) => {
    const kill = () => {
      clearTimeout(timer);
      rig.journal.off(observation, see);
      resolve(rig.end(name, "SIGKILL"));
    };
    const see = () => --count === 0 && kill();
    const timer = setTimeout(kill, LONGEST_AMBUSH_MS);
    rig.journal.on(observation, see);
  });
  await rig.start(name);
}

/** Breaks a kite's disk, and gives the function that mends it. */
async function breakDisk(rig, name, state, apply, mend) {
  rig.journal.add("disk", { kite: name, state });
  await apply();
  return async () => {
    if (name === "agent") rig.file.settle();
    rig.journal.add("disk", { kite: name, state: "mended" });
    await mend();
  };
}

function failWrites(rig, name) {
  const limit = (bytes) => () => rig.limitFileSize(name, bytes);
  return breakDisk(rig, name, "failing", limit(0), limit("unlimited"));
}

/** Whatever a kite acknowledges while it cannot write is lost for certain when it is then killed. */
async function failWritesAndKill(rig, name, ms) {
  const mend = await failWrites(rig, name);
  rig.sender.burst(20);
  await pause(ms);
  await restart(rig, name, "SIGKILL");
  await mend();
}

async function replayGroup(rig, name, fraction) {
  const [{ source }] = rig.sender.group(fraction);
  rig.journal.add("replay", { kite: name, source });
  await rig.queue(name, "replay", "--status", "delivered", "--source", source);
}

/**
 * Every kind of fault. `inflict(rig, {ms, fraction})` may give a function that ends the fault; it then lasts through
 * some of those that follow, unless one of them `uses` the same part. `weight` is its share of a long run.
 */
export const FAULTS = {
  "kill agent": { weight: 4, restartsAgent: true, inflict: (rig) => restart(rig, "agent", "SIGKILL") },
  "kill agent at an ack": { weight: 8, restartsAgent: true, inflict: (rig) => killAt(rig, "agent", "acked") },
  "kill agent at a delivery": {
    weight: 5,
    restartsAgent: true,
    inflict(rig, { fraction }) {
      rig.sender.burst(300);
      return killAt(rig, "agent", "delivered", 1 + Math.floor(fraction * 300));
    },
  },
  "stop agent": { weight: 5, restartsAgent: true, inflict: (rig) => restart(rig, "agent", "SIGTERM") },
  "kill relay": { weight: 1, breaksLink: true, inflict: (rig) => restart(rig, "relay", "SIGKILL") },
  "kill relay at an answer": { weight: 2, breaksLink: true, inflict: (rig) => killAt(rig, "relay", "answered") },
  "stop relay": { weight: 1, breaksLink: true, inflict: (rig) => restart(rig, "relay", "SIGTERM") },

  "drop link": { weight: 2, breaksLink: true, inflict: (rig) => rig.link.current.drop() },
  "silence link": {
    weight: 1,
    breaksLink: true,
    uses: "disk", // An agent that has paused its intake does not listen for silence.
    async inflict(rig) {
      const connection = Object.assign(rig.link.current, { passesEvents: false, passesAcks: false });
      await until(() => connection.agent.destroyed, { what: "the agent to give up a silent link" });
    },
  },
  "lose acks": {
    weight: 2,
    breaksLink: true,
    async inflict(rig, { ms }) {
      const connection = Object.assign(rig.link.current, { passesAcks: false });
      await pause(ms);
      connection.drop();
    },
  },

  "resend webhooks": { weight: 3, inflict: (rig, { fraction }) => rig.sender.resend(rig.sender.group(fraction)) },
  "replay at relay": { weight: 3, uses: "disk", inflict: (rig, { fraction }) => replayGroup(rig, "relay", fraction) },
  "replay at agent": { weight: 2, uses: "disk", inflict: (rig, { fraction }) => replayGroup(rig, "agent", fraction) },
  "replay dead letters": {
    weight: 1,
    uses: "disk",
    async inflict(rig) {
      rig.journal.add("replay", { kite: "agent" });
      await rig.queue("agent", "replay");
      // The command may also have taken events that failed while it ran.
      rig.journal.add("replay", { kite: "agent" });
    },
  },

  "http outage": {
    weight: 2,
    uses: "http",
    async inflict(rig) {
      await rig.http.leave();
      return () => rig.http.up();
    },
  },
  "http failures": {
    weight: 3,
    uses: "http",
    inflict(rig, { fraction }) {
      const random = new Random(fraction, "statuses");
      const statuses = [200, 200, 200, 500, 500, 500, 413, fraction < 0.3 ? 503 : 200];
      rig.http.status = () => random.pick(statuses);
      return () => (rig.http.status = () => 200);
    },
  },
  "consumer crash": {
    weight: 3,
    uses: "socket",
    async inflict(rig, { ms }) {
      rig.socket.acknowledges = false;
      await pause(ms / 4);
      rig.socket.leave();
      return () => rig.socket.attend();
    },
  },
  "exec failures": {
    weight: 3,
    uses: "exec",
    inflict(rig, { fraction }) {
      rig.exec.exitWith([1, 65, 75][Math.floor(fraction * 3)]);
      return () => rig.exec.exitWith(0);
    },
  },

  "reload agent": { weight: 3, uses: "disk", inflict: (rig) => rig.reload("agent") },
  "refused reload": { weight: 3, uses: "disk", inflict: (rig, { fraction }) => rig.reloadRefused(fraction) },
  "reload relay": {
    weight: 1,
    breaksLink: true,
    uses: "disk",
    async inflict(rig) {
      const connection = rig.link.current;
      await rig.reload("relay");
      await until(() => !connection.isUp, { what: "the relay to close its old sink's connection" });
    },
  },

  "agent's writes fail": { weight: 2, uses: "disk", inflict: (rig) => failWrites(rig, "agent") },
  "relay's writes fail": { weight: 1, uses: "disk", inflict: (rig) => failWrites(rig, "relay") },
  "agent's writes fail, then kill": {
    weight: 2,
    restartsAgent: true,
    uses: "disk",
    inflict: (rig, { ms }) => failWritesAndKill(rig, "agent", ms),
  },
  "relay's writes fail, then kill": {
    weight: 1,
    breaksLink: true,
    uses: "disk",
    inflict: (rig, { ms }) => failWritesAndKill(rig, "relay", ms),
  },
  // Only the agent's: on a full disk the relay may remove events that no client has read.
  "full disk": {
    weight: 3,
    uses: "disk",
    fillsDisk: true,
    inflict: (rig) => breakDisk(rig, "agent", "full", rig.disk.fill, rig.disk.free),
  },
};
