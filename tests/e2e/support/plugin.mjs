import fs from "node:fs";
import { fileURLToPath } from "node:url";
import { idsOf } from "./events.mjs";
import { outputOf } from "./program.mjs";
import { until } from "./until.mjs";

export const SDK = fileURLToPath(new URL("../../../subprojects/kite-sink-sdk", import.meta.url));
const SOURCE = fileURLToPath(new URL("../data/plugins/recorder.c", import.meta.url));

// Written out, so that a change to the header's numbers fails a test.
const VERDICTS = { delivered: 0, unavailable: 1, failed: 2, rejected: 3, skipped: 4 };

/** A sink plugin that appends events to a file, and that files steer. They outlast a restart of kite. */
class Recorder {
  constructor(box, name, library) {
    Object.assign(this, { box, name, library });
  }

  sink({ config, ...options } = {}) {
    return { type: "plugin", path: this.library, config: { files: this.name, ...config }, ...options };
  }

  /** The same library, with files of its own, for a second sink. */
  twin(name) {
    return new Recorder(this.box, name, this.library);
  }

  /** What it has delivered. */
  get lines() {
    return this.box.lines(`${this.name}.events`);
  }

  get ids() {
    return idsOf(this.lines);
  }

  /** A line for each call that has begun: `open`, `deliver ID #SEQ attempt N IMPORTANCE TYPE SOURCE`, `close`. */
  get calls() {
    return this.box.lines(`${this.name}.calls`);
  }

  /** Waits for `count` delivered lines, and gives all there are. */
  async received(count) {
    await until(() => this.lines.length >= count, { what: `${count} events in the plugin` });
    return this.lines;
  }

  /** Waits until `count` calls of that function have begun. */
  entered(call, count = 1) {
    return until(() => this.calls.filter((line) => line.startsWith(call)).length >= count, { what: `${call} calls` });
  }

  /** Calls of `open`, `deliver` or `close` block until `heal()`. */
  hang(call = "deliver") {
    this.#set(`hang-${call}`, "");
  }

  /** Every delivery gets this verdict, a name or any number, until `heal()`. */
  answer(verdict, message = "", retryAfterMs = 0) {
    this.#set("answer", `${VERDICTS[verdict] ?? verdict} ${retryAfterMs} ${message}`);
  }

  down() {
    this.answer("unavailable", "the recorder is down");
  }

  failOpen(message) {
    this.#set("open-answer", `1 0 ${message}`);
  }

  heal() {
    for (const control of ["answer", "hang-open", "hang-deliver", "hang-close"]) {
      fs.rmSync(this.box.path(`${this.name}.${control}`), { force: true });
    }
  }

  /** By a rename, so that the plugin never reads half a file. */
  #set(control, text) {
    this.box.write(`${this.name}.next`, text);
    fs.renameSync(this.box.path(`${this.name}.next`), this.box.path(`${this.name}.${control}`));
  }
}

/** By their flags. Most tests want the same one. */
const builds = new Map();

async function compile(box, flags) {
  await outputOf(box, ["cc", "-shared", "-fPIC", `-I${SDK}/include`, ...flags, SOURCE, "-o", "built.so"]);
  return box.bytes("built.so");
}

/** Puts the plugin into the Sandbox. `flags` go to `cc`. */
export async function buildPlugin(box, { name = "recorder", flags = [] } = {}) {
  const [library, key] = [`./lib${name}.so`, flags.join(" ")];
  if (!builds.has(key)) builds.set(key, compile(box, flags));
  box.write(library, await builds.get(key));
  return new Recorder(box, name, library);
}
