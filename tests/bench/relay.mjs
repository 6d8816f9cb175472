// A relay on loopback for one client and one run.

import { on, once } from "node:events";
import { WebSocketServer } from "ws";

class Link {
  #socket;
  #tcp;
  #messages;

  constructor(socket, tcp) {
    this.#socket = socket;
    this.#tcp = tcp;
    this.#messages = on(socket, "message");
  }

  async #receive(type) {
    for (;;) {
      const { value } = await this.#messages.next();
      const message = JSON.parse(value[0]);
      if (message.type === type) return message;
    }
  }

  async handshake() {
    const { client_id } = await this.#receive("connect");
    this.#socket.send(JSON.stringify({ type: "connected", last_seq: 0, client_id }));
  }

  /** One write of ready-made frames, so that the sender is neither the limit nor a rival for CPU. */
  send(frames) {
    this.#tcp.write(frames);
  }

  async acknowledged(lastSeq) {
    let seq = 0;
    while (seq < lastSeq) ({ seq } = await this.#receive("ack"));
    if (seq !== lastSeq) throw new Error(`got an ack for ${seq}, but the last event is ${lastSeq}`);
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
  const link = once(server, "connection").then(([socket, request]) => new Link(socket, request.socket));
  return { port: server.address().port, link };
}
