// The HTTP handler. It reads the socket itself, because node:http would cost more than kite spends on sending.

import { once } from "node:events";
import { createServer } from "node:net";
import { numberOf } from "./workloads.mjs";

const END_OF_HEAD = "\r\n\r\n";
const ANSWER = Buffer.from(`HTTP/1.1 204 No Content${END_OF_HEAD}`);
const CONTENT_LENGTH = /\r\ncontent-length: *(\d+)/i;
const EVENT_ID = /\r\nce-id: *(\S+)/i;

export class Handler {
  #run;
  #bodies = new Map();
  #onHandled;

  constructor(run) {
    this.#run = run;
    run.onFailure(() => `The handler still waited for ${this.#bodies.size} events.`);
  }

  /** Resolves to the URL to post to. */
  async listen() {
    const server = createServer({ noDelay: true }, (socket) => this.#serve(socket));
    this.#run.defer(() => server.close());
    await once(server.listen(0, "127.0.0.1"), "listening");
    return `http://127.0.0.1:${server.address().port}/hook`;
  }

  /** Resolves when the payload of each event has come once, in any order. Anything else fails the run. */
  expect(events, onEach = () => {}) {
    this.#bodies = new Map(events.map(({ id, data }) => [numberOf(id), Buffer.from(data)]));
    return new Promise((finish) => {
      this.#onHandled = () => (this.#bodies.size === 0 ? finish() : onEach());
    });
  }

  #serve(socket) {
    this.#run.defer(() => socket.destroy());
    // A client may reset a connection that it is done with. A request lost that way is missed by `expect`.
    socket.on("error", () => {});
    let unread = null;
    socket.on("data", (bytes) => {
      unread = unread ? Buffer.concat([unread, bytes]) : bytes;
      const headBytes = unread.indexOf(END_OF_HEAD);
      if (headBytes === -1) return;
      const head = unread.latin1Slice(0, headBytes);
      const body = unread.subarray(headBytes + END_OF_HEAD.length);
      if (body.length < Number(CONTENT_LENGTH.exec(head)?.[1])) return;
      unread = null;
      socket.write(ANSWER);
      this.#check(head, body);
    });
  }

  #check(head, body) {
    const number = numberOf(EVENT_ID.exec(head)?.[1] ?? "");
    if (!this.#bodies.get(number)?.equals(body)) {
      this.#run.fail(new Error(`the handler got a repeated, unknown or altered event:\n${head}`));
      return;
    }
    this.#bodies.delete(number);
    this.#onHandled();
  }
}
