// One measurement's lifetime: a deadline, its processes and folders, and their clean-up.

import { spawn } from "node:child_process";
import { mkdtempSync, rmSync, statfsSync } from "node:fs";
import { join } from "node:path";

const RUN_DEADLINE_MS = 120_000;
const STDERR_TAIL_CHARS = 4000;
const STOP_SIGNALS = ["SIGINT", "SIGTERM"];
const TMPFS_MAGIC = 0x01021994;
const RAMFS_MAGIC = 0x858458f6;

export function requireDisk(dir) {
  if ([TMPFS_MAGIC, RAMFS_MAGIC].includes(statfsSync(dir).type)) {
    throw new Error(`${dir} is in memory, where a sync costs nothing; give --dir a folder on a disk`);
  }
}

class Run {
  #abort = new AbortController();
  #cleanups = [];
  #notes = [];

  get signal() {
    return this.#abort.signal;
  }

  fail(error) {
    this.#abort.abort(error);
  }

  defer(cleanup) {
    this.#cleanups.unshift(cleanup);
  }

  /** `note` returns text to add to the error, should the run fail. */
  onFailure(note) {
    this.#notes.push(note);
  }

  makeFolder(parent) {
    const folder = mkdtempSync(join(parent, "kite-bench-"));
    this.defer(() => rmSync(folder, { recursive: true }));
    return folder;
  }

  /** The child sees only `env`, so the caller's relay settings and proxies cannot reach it. */
  spawn(program, args, { cwd, env = {} } = {}) {
    const child = spawn(program, args, { cwd, env, stdio: ["ignore", "pipe", "pipe"] });
    let stderr = "";
    child.stderr.on("data", (text) => {
      stderr = (stderr + text).slice(-STDERR_TAIL_CHARS);
    });
    child.on("error", (error) => this.fail(error));
    const closed = new Promise((resolve) => {
      child.on("close", (status, signal) => {
        if (status !== 0) this.fail(new Error(`${program} ended with ${signal ?? `status ${status}`}`));
        resolve();
      });
    });
    this.onFailure(() => stderr.trimEnd());
    this.defer(() => {
      child.kill("SIGKILL");
      return closed;
    });
    return { child, closed };
  }

  async execute(body) {
    const failed = new Promise((_, reject) => {
      this.signal.addEventListener("abort", () => reject(this.signal.reason));
    });
    const deadline = setTimeout(
      () => this.fail(new Error(`no result after ${RUN_DEADLINE_MS / 1000} s`)),
      RUN_DEADLINE_MS,
    );
    const interrupt = (signal) => this.fail(new Error(`stopped by ${signal}`));
    for (const signal of STOP_SIGNALS) process.on(signal, interrupt);
    try {
      return await Promise.race([failed, body(this)]);
    } catch (cause) {
      const lines = [cause.message, ...this.#notes.map((note) => note())];
      throw new Error(lines.filter(Boolean).join("\n"), { cause });
    } finally {
      clearTimeout(deadline);
      this.#abort.abort();
      for (const cleanup of this.#cleanups) await cleanup();
      for (const signal of STOP_SIGNALS) process.off(signal, interrupt);
    }
  }
}

export function withRun(body) {
  return new Run().execute(body);
}

/** Gives a benchmark's exit status. `measure` resolves to whether every target was met. */
export async function exitStatusOf(usage, readOptions, measure) {
  let options;
  try {
    options = readOptions();
  } catch (error) {
    console.error(`${error.message}\n${usage}`);
    return 2;
  }
  try {
    return (await measure(options)) ? 0 : 1;
  } catch (error) {
    console.error(`The benchmark failed: ${error.message}`);
    return 1;
  }
}
