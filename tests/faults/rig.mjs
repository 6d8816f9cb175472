import assert from "node:assert/strict";
import { KITE, writeManifest } from "../e2e/support/kite.mjs";
import { Program, outputOf, runToEnd } from "../e2e/support/program.mjs";
import { reload } from "../e2e/support/reload.mjs";
import { SERVE_ENV, SERVE_QUEUE, startServe } from "../e2e/support/serve.mjs";
import { until } from "../e2e/support/until.mjs";
import { Link } from "./link.mjs";
import {
  AGENT_QUEUE,
  EVENT_FILE,
  SIGNING_SECRET,
  agentManifest,
  refusedManifests,
  relayManifest,
} from "./manifests.mjs";
import { Random } from "./random.mjs";
import { ExecReceiver, FileReceiver, HttpReceiver, SocketReceiver } from "./receivers.mjs";
import { Sender } from "./sender.mjs";

/** Longer than the longest wait before kite reconnects. */
const PATIENCE_MS = 60_000;
const EVERY_ROW = "100000000";

export const QUEUES = { relay: SERVE_QUEUE, agent: AGENT_QUEUE };

/** Sender, `kite serve` (the relay), link, `kite run` (the agent) and receivers, all reporting to one journal. */
export class Rig {
  #editions = { relay: 0, agent: 0 };
  #agent;

  /** `settings` has `seed`, `retention`, `dedupWindow` and `textBytes(random)`. */
  constructor(box, journal, disk, settings) {
    Object.assign(this, { box, journal, disk, settings });
  }

  async open() {
    const { box, journal, settings } = this;
    this.served = await startServe(box, { manifest: this.#manifest("relay"), env: { ...SERVE_ENV, SIGNING_SECRET } });
    // The relay's host is its own, so no other program takes a port while its server is away.
    const [host, relayPort] = this.served.address.split(":");
    this.link = new Link(box, { journal, host, relayPort: Number(relayPort) });
    await this.link.listener.up();
    this.http = await new HttpReceiver(box, { journal, host, random: new Random(settings.seed, "http") }).up();
    this.socket = new SocketReceiver(box, { journal });
    this.exec = new ExecReceiver(box, { journal });
    this.file = new FileReceiver(box, { journal, path: this.disk.path(EVENT_FILE) });
    this.sender = new Sender(box, { ...settings, relay: this.served, journal });

    journal.add("setup", { seed: settings.seed, manifest: this.#manifest("agent") });
    await this.start("agent");
    this.socket.attend();
    await this.linked();
  }

  /** The Program of "relay" or "agent". */
  kite(name) {
    return name === "relay" ? this.served.kite : this.#agent;
  }

  async start(name) {
    if (name === "relay") return void (await this.served.start());
    writeManifest(this.box, this.#manifest("agent"));
    this.#agent = new Program(this.box, [...this.disk.wrapper, KITE, "run"], { env: SERVE_ENV });
    this.exec.follow(this.#agent);
    await this.#agent.logged(/started/);
  }

  /** Signals at once. The record of the end follows all that this process delivered. */
  async end(name, signal) {
    const status = await this.kite(name).stop(signal);
    if (name === "agent") {
      await Promise.all([this.http.settle(), this.socket.settle()]);
      this.file.settle();
    }
    this.journal.add("ended", { kite: name, signal, status });
    if (name === "agent") await until(() => !this.link.isUp, { what: "the link to close" });
    else this.link.current.drop();
  }

  assertRunning() {
    for (const name of ["relay", "agent"]) {
      const { status } = this.kite(name);
      assert.equal(status, undefined, `the ${name} ended by itself, with ${status}`);
    }
  }

  linked() {
    return this.#patiently("the agent to connect", () => this.link.isUp);
  }

  async reload(name) {
    this.#editions[name]++;
    if (name === "relay") return this.served.reload(this.#manifest("relay"));
    assert.ok(await reload(this.box, this.#agent, this.#manifest("agent")), "a good manifest was refused");
  }

  async reloadRefused(fraction) {
    const manifests = refusedManifests(this.#manifest("agent"));
    const manifest = manifests[Math.floor(fraction * manifests.length)];
    assert.ok(!(await reload(this.box, this.#agent, manifest)), "a bad manifest was taken");
  }

  /** With a limit of 0, every write of that process to a file fails. */
  limitFileSize(name, limit) {
    return outputOf(this.box, ["prlimit", "--pid", String(this.kite(name).pid), `--fsize=${limit}:`]);
  }

  /** Runs `kite queue ARGS --json`, and gives what it printed. */
  async queue(name, ...args) {
    const argv = [...this.disk.wrapper, KITE, "queue", ...args, "--json", "--queue", QUEUES[name]];
    const { stdout, stderr, status } = await runToEnd(this.box, argv, { deadlineMs: PATIENCE_MS });
    // A replay that had to leave out an event exits with 1, and still reports.
    assert.ok(stdout, `kite queue ${args.join(" ")} ended with ${status}: ${stderr}`);
    return JSON.parse(stdout);
  }

  /** Lets every event come to rest, stops both kites, and writes down what the agent's queue then holds. */
  async finish() {
    const covered = new Set();
    this.link.on("covered", (id) => covered.add(id));
    const last = await this.sender.finish();
    await this.#patiently("the last event's ack", () => covered.has(last));
    await this.#patiently("the agent's sinks to catch up", async () => {
      const { pending, enriching, ready } = (await this.queue("agent", "stats")).statuses;
      return pending + enriching + ready === 0;
    });
    await this.end("agent", "SIGTERM");
    await this.end("relay", "SIGTERM");

    for (const { name: sink } of this.#manifest("agent").sinks) {
      const printed = await this.queue("agent", "list", "--sink", sink, "--status", "failed", "--limit", EVERY_ROW);
      this.journal.add("dead letters", { sink, printed });
    }
    this.journal.add("stats", { printed: await this.queue("agent", "stats") });
  }

  #patiently(what, condition) {
    const holds = () => {
      this.assertRunning();
      return condition();
    };
    return until(holds, { what, deadlineMs: PATIENCE_MS });
  }

  #manifest(name) {
    const settings = { ...this.settings, edition: this.#editions[name] };
    if (name === "relay") return relayManifest(settings);
    return agentManifest({ ...settings, linkAddress: this.link.listener.address, handlerAddress: this.http.address });
  }
}
