import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import { KITE } from "./kite.mjs";
import { EVERYTHING, NOTHING, Platter, roleOf } from "./platter.mjs";
import { until } from "./until.mjs";

const VFS = path.resolve(process.env.KITE_POWER_VFS ?? path.join(path.dirname(KITE), "tests/power/power-vfs.so"));

// The messages of tests/power/vfs.cpp.
const OPERATIONS = ["open", "read", "write", "truncate", "sync", "remove"];
const REQUEST_BYTES = 16;

const ioError = (detail) => 10 | (detail << 8);
export const SQLITE = {
  FULL: 13,
  IOERR_READ: ioError(1),
  IOERR_WRITE: ioError(3),
  IOERR_FSYNC: ioError(4),
  IOERR_TRUNCATE: ioError(6),
};

/** One call of SQLite's. kite's thread waits in it until it is answered. */
class Call {
  #socket;
  #length;

  constructor(socket, { operation, file, length, effect }) {
    this.#socket = socket;
    this.#length = operation === "write" ? length : 0;
    /** `kind` is such as "sync wal" or "write db". `effect` does the work on the platter, and does not answer. */
    Object.assign(this, { operation, kind: `${operation} ${roleOf(file)}`, effect });
  }

  proceed() {
    this.effect();
    this.#answer(0, this.#length);
  }

  /** Half of a failed write is written. Of what a failed sync was to save, `survival` is saved and the rest never. */
  fail(code, survival = NOTHING) {
    const length = this.#length >> 1;
    if (this.operation === "write" || this.operation === "sync") this.effect({ length, survival, failed: true });
    this.#answer(code, length);
  }

  /** Reports success, and leaves the platter as it is. */
  lie() {
    this.#answer(0, this.#length);
  }

  #answer(code, length) {
    this.#socket.write(new Uint8Array(Int32Array.of(code, length).buffer));
  }
}

/** The disk under the queue of a kite that is started with `env`. It outlasts that kite, as the kernel's cache does. */
class Disk {
  /** The kind of every call so far. */
  calls = [];
  /** Decides each call. Tests replace it. */
  onCall = (call) => call.proceed();
  #platter = new Platter();
  #sockets = new Set();

  constructor(box) {
    assert.ok(fs.existsSync(VFS), `${VFS} is missing: run scripts/build, or name it in KITE_POWER_VFS`);
    this.env = {
      LD_PRELOAD: VFS,
      KITE_TEST_DISK: box.path("disk.sock"),
      // ASan wants to be the first library, but the VFS replaces no function of libc's.
      ASAN_OPTIONS: [box.env.ASAN_OPTIONS, "verify_asan_link_order=0"].filter(Boolean).join(":"),
    };
    this.server = net.createServer((socket) => this.#serve(socket));
    box.defer(() => this.server.close());
  }

  count(kind) {
    return this.calls.filter((other) => other === kind).length;
  }

  /** Lets every call through again. */
  mend() {
    this.onCall = (call) => call.proceed();
  }

  /** Gives a list, to which the calls of this kind are added in place of an answer. */
  hold(kind) {
    const held = [];
    this.onCall = (call) => (call.kind === kind ? held.push(call) : call.proceed());
    return held;
  }

  /** Fails the next `times` calls of this kind. Gives a list, to which they are added. */
  fail(kind, code, { times = Infinity, survival } = {}) {
    const failed = [];
    this.onCall = (call) => {
      if (call.kind !== kind || failed.length >= times) return call.proceed();
      failed.push(call);
      call.fail(code, survival);
    };
    return failed;
  }

  /** Kills kite, and leaves its files as they are in the cache. */
  async kill(kite) {
    this.onCall = () => {};
    await kite.kill();
    await until(() => this.#sockets.size === 0, { what: "the queue's files to be closed" });
    this.mend();
  }

  /** Kills kite, and leaves of its files what was synced and what `survival` picks of the rest. */
  async cutPower(kite, survival) {
    await this.kill(kite);
    this.#platter.losePower(survival);
  }

  #serve(socket) {
    const handle = {};
    let input = Buffer.alloc(0);
    this.#sockets.add(socket);
    socket.on("error", () => {}).on("close", () => this.#sockets.delete(socket));
    socket.on("data", (chunk) => {
      input = Buffer.concat([input, chunk]);
      if (input.length < REQUEST_BYTES || input.length < REQUEST_BYTES + input.readInt32LE(4)) return;
      const [operation, number] = [OPERATIONS[input.readInt32LE(0)], Number(input.readBigInt64LE(8))];
      const bytes = input.subarray(REQUEST_BYTES);
      input = Buffer.alloc(0);
      if (operation === "open" || operation === "remove") handle.file = String(bytes);
      const effect = this.#effects(handle, number, bytes)[operation];
      const call = new Call(socket, { operation, file: handle.file, length: bytes.length, effect });
      // The real file exists by now, so the platter has to know of it whatever comes next.
      if (operation === "open") return call.proceed();
      this.calls.push(call.kind);
      this.onCall(call);
    });
  }

  #effects(handle, number, bytes) {
    const platter = this.#platter;
    return {
      open: () => Object.assign(handle, { contents: platter.open(handle.file), syncsFolder: number !== 0 }),
      read: () => {},
      write: ({ length } = {}) => handle.contents.write(number, bytes.subarray(0, length)),
      truncate: () => handle.contents.truncate(number),
      sync: ({ survival = EVERYTHING, failed } = {}) => {
        handle.contents.flush(survival);
        if (failed || !handle.syncsFolder) return;
        handle.syncsFolder = false;
        platter.syncFolder();
      },
      remove: () => {
        platter.remove(handle.file);
        if (number !== 0) platter.syncFolder();
      },
    };
  }
}

export async function startDisk(box) {
  const disk = new Disk(box);
  await once(disk.server.listen(disk.env.KITE_TEST_DISK), "listening");
  return disk;
}
