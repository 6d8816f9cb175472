// A relay on loopback for one client and one run.

import { once } from "node:events";
import { WebSocketServer } from "ws";

class Link {
  #socket;
  #tcp;
  #greeting;
  #awaited = [];

  constructor(run, socket, tcp) {
    this.#socket = socket;
    this.#tcp = tcp;
    this.#greeting = new Promise((greeted) => {
      socket.on("message", (text) => {
        const message = JSON.parse(text);
        if (message.type === "connect") greeted(message);
        if (message.type === "ack") this.#settle(run, message.seq);
      });
    });
  }

  async handshake() {
    const { client_id } = await this.#greeting;
    this.#socket.send(JSON.stringify({ type: "connected", last_seq: 0, client_id }));
  }

  /** One write of ready-made frames, so that the sender is neither the limit nor a rival for CPU. */
  send(frames) {
    this.#tcp.write(frames);
  }

  /** Sends a stream, and resolves when all of it is acknowledged. */
  store({ frames, last }) {
    this.send(frames);
    return new Promise((finish) => this.#awaited.push({ last, finish }));
  }

  #settle(run, seq) {
    const newest = this.#awaited.at(-1)?.last;
    if (seq > newest) run.fail(new Error(`got an ack for ${seq}, but the last event is ${newest}`));
    while (this.#awaited[0]?.last <= seq) this.#awaited.shift().finish();
  }
}

/** `link` resolves when the client has connected. */
export async function startRelay(run) {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0, perMessageDeflate: false });
  run.defer(() => {
    for (const client of server.clients) client.terminate();
    server.close();
  });
  await once(server, "listening");
  const link = once(server, "connection").then(([socket, request]) => new Link(run, socket, request.socket));
  const { port } = server.address();
  return { port, url: `ws://127.0.0.1:${port}/ws`, link };
}
