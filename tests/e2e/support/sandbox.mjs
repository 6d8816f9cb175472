import fs from "node:fs";
import os from "node:os";
import path from "node:path";

/** What `scripts/test` tells the sanitizers. A kite that lacked it would report where nobody looks. */
export const SANITIZER_ENV = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => /^(A|L|T|UB)SAN_OPTIONS$/.test(name)),
);

/** One test's scratch folder, which is kite's working directory and home, and what must be undone afterwards. */
export class Sandbox {
  dir = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "kite-")));
  env = { PATH: process.env.PATH, HOME: this.dir, KITE_DATA_DIR: this.path("data"), TZ: "UTC", ...SANITIZER_ENV };
  programs = [];
  #cleanups = [() => fs.rmSync(this.dir, { recursive: true, force: true, maxRetries: 3 })];

  path(name) {
    return path.join(this.dir, name);
  }

  exists(name) {
    return fs.existsSync(this.path(name));
  }

  mode(name) {
    return fs.statSync(this.path(name)).mode & 0o777;
  }

  /** A file that is not there yet reads as empty, so that `until` can watch it. */
  read(name) {
    return this.exists(name) ? fs.readFileSync(this.path(name), "utf8") : "";
  }

  bytes(name) {
    return fs.readFileSync(this.path(name));
  }

  lines(name) {
    return wholeLines(this.read(name));
  }

  write(name, content, mode = 0o644) {
    fs.mkdirSync(path.dirname(this.path(name)), { recursive: true });
    fs.writeFileSync(this.path(name), content, { mode });
  }

  remove(name) {
    fs.rmSync(this.path(name));
  }

  script(name, body) {
    this.write(name, `#!/bin/sh\n${body}\n`, 0o755);
  }

  /** `wait` is a shell command that blocks until `open()` or the end of the test, so no child outlives it. */
  gate(name = "gate") {
    this.write(name, "");
    return {
      wait: `while [ -e ${name} ]; do sleep 0.05; done`,
      open: () => this.remove(name),
    };
  }

  defer(cleanup) {
    this.#cleanups.push(cleanup);
  }

  async close() {
    const errors = [];
    for (const cleanup of this.#cleanups.reverse()) {
      try {
        await cleanup();
      } catch (error) {
        errors.push(error);
      }
    }
    if (errors.length > 0) throw errors[0];
  }
}

export function wholeLines(text) {
  return text.split("\n").slice(0, -1);
}
