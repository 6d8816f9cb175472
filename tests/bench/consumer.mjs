// Reads events from a socket and checks every byte, which also proves the count and the order.

import { once } from "node:events";
import { createServer } from "node:net";
import { connectWhenListening } from "./net.mjs";

const READ_BUFFER_BYTES = 256 * 1024;

export class Consumer {
  #run;
  #awaited = [];
  #goodBytes = 0;

  constructor(run) {
    this.#run = run;
    run.onFailure(() => this.#awaited.length > 0 && `A consumer still waited, after ${this.#goodBytes} good bytes.`);
  }

  /** Resolves to the time at which the last of `lines` is read. A byte that is not expected fails the run. */
  expect(lines) {
    return new Promise((finish) => this.#awaited.push({ lines, offset: 0, finish }));
  }

  /** Expects the lines of each stream, and takes one from `streams` only when it has read those before. */
  expectEach(streams) {
    return new Promise((finishAll) => {
      const awaitNext = () => {
        const { done, value } = streams.next();
        if (done) finishAll();
        else this.#awaited.push({ lines: value.lines, offset: 0, finish: awaitNext });
      };
      awaitNext();
    });
  }

  /** Waits for something to listen at `path`. */
  async connect(path) {
    const onread = {
      buffer: Buffer.alloc(READ_BUFFER_BYTES),
      callback: (size, buffer) => this.#check(buffer.subarray(0, size)),
    };
    await connectWhenListening(this.#run, { path, onread });
  }

  /** For a program that dials out. `connected` resolves when it has. */
  async listen() {
    const server = createServer((socket) => this.#own(socket.on("data", (bytes) => this.#check(bytes))));
    this.#run.defer(() => server.close());
    await once(server.listen(0, "127.0.0.1"), "listening");
    return { port: server.address().port, connected: once(server, "connection") };
  }

  #own(socket) {
    socket.on("error", (error) => this.#run.fail(error));
    this.#run.defer(() => socket.destroy());
  }

  #check(bytes) {
    const now = performance.now();
    for (let at = 0; at < bytes.length; ) {
      const next = this.#awaited[0];
      const size = next ? Math.min(bytes.length - at, next.lines.length - next.offset) : 0;
      if (!next || bytes.compare(next.lines, next.offset, next.offset + size, at, at + size) !== 0) {
        this.#run.fail(new Error("the consumer read something other than the next event"));
        return false;
      }
      at += size;
      next.offset += size;
      this.#goodBytes += size;
      if (next.offset === next.lines.length) this.#awaited.shift().finish(now);
    }
    return true;
  }
}
