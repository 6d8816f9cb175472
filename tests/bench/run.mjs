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

/** The user asked to stop, so no further measure may start. */
export class Interruption extends Error {}

/** Resolves to the match of the next line on a child's stderr that has one. */
export function logged(child, pattern) {
  return new Promise((found) => {
    let unfinished = "";
    const search = (text) => {
      const lines = (unfinished + text).split("\n");
      unfinished = lines.pop();
      const match = lines.map((line) => pattern.exec(line)).find(Boolean);
      if (!match) return;
      child.stderr.off("data", search);
      found(match);
    };
    child.stderr.on("data", search);
  });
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
  spawn(program, args, { cwd, env = {}, stdout = "pipe" } = {}) {
    const child = spawn(program, args, { cwd, env, stdio: ["ignore", stdout, "pipe"] });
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

  /** A step that fails must not skip the others, which would leave processes and ports behind. */
  async #cleanUp() {
    for (const cleanup of this.#cleanups) {
      try {
        await cleanup();
      } catch (error) {
        console.error(`Could not clean up: ${error.message}`);
      }
    }
  }

  async execute(body, deadlineMs) {
    const failed = new Promise((_, reject) => {
      this.signal.addEventListener("abort", () => reject(this.signal.reason));
    });
    const deadline = setTimeout(() => this.fail(new Error(`no result after ${deadlineMs / 1000} s`)), deadlineMs);
    const interrupt = (signal) => this.fail(new Interruption(`stopped by ${signal}`));
    for (const signal of STOP_SIGNALS) process.on(signal, interrupt);
    try {
      return await Promise.race([failed, body(this)]);
    } catch (cause) {
      if (cause instanceof Interruption) throw cause;
      const lines = [cause.message, ...this.#notes.map((note) => note())];
      throw new Error([...new Set(lines)].filter(Boolean).join("\n"), { cause });
    } finally {
      clearTimeout(deadline);
      this.#abort.abort();
      await this.#cleanUp();
      for (const signal of STOP_SIGNALS) process.off(signal, interrupt);
    }
  }
}

export function withRun(body, deadlineMs = RUN_DEADLINE_MS) {
  return new Run().execute(body, deadlineMs);
}
