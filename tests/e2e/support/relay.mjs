import assert from "node:assert/strict";
import http from "node:http";
import https from "node:https";
import { WebSocketServer } from "ws";
import { textOf } from "./events.mjs";
import { Listener } from "./listener.mjs";
import { until } from "./until.mjs";

export const API_KEY = "kite_key_that_must_stay_secret";
export const TEAM_ID = "team-1";

/**
 * The relay protocol on npm `ws`, with a cursor for each client id. Like a real relay, it never sends again
 * what was acknowledged. Any test fails if kite acknowledges a seq that its connection was not sent.
 */
class Relay extends Listener {
  /** `{socket, request, hello, sent, acks}` of every WebSocket so far. Seqs are BigInts. */
  connections = [];
  nextSeq = 1n;
  /** What to do with a new WebSocket. Tests replace it to misbehave. */
  onConnection = (connection) => this.serve(connection);
  #log = [];
  #cursors = new Map();
  #strayAcks = [];

  constructor(box, { tls, honourScopes = false, ...address }) {
    super(box, tls ? https.createServer(tls) : http.createServer(), address);
    Object.assign(this, { scheme: tls ? "wss" : "ws", honourScopes });
    const webSockets = new WebSocketServer({ noServer: true });
    this.server.on("upgrade", (request, stream, head) => this.onUpgrade(request, stream, head));
    this.onUpgrade = (request, stream, head) =>
      webSockets.handleUpgrade(request, stream, head, (socket) => {
        const connection = { socket: socket.on("error", () => {}), request, sent: new Set(), acks: [] };
        this.connections.push(connection);
        this.onConnection(connection);
      });
    box.defer(() => assert.deepEqual(this.#strayAcks, [], "acknowledged, but not sent on that connection"));
  }

  get url() {
    return `${this.scheme}://${this.address}/ws`;
  }

  get settings() {
    return { KITE_WS_URL: this.url, KITE_API_KEY: API_KEY, KITE_TEAM_ID: TEAM_ID };
  }

  /** A manifest's `sources`, for the options that only it can set. */
  sources(options) {
    return [{ type: "relay", name: "relay", url: this.url, ...options }];
  }

  get latest() {
    return this.connections.at(-1);
  }

  /** How many of the published events the latest client has acknowledged. */
  get acked() {
    const clientId = this.connections.findLast(({ hello }) => hello)?.hello.client_id;
    return this.#cursors.get(clientId) ?? 0;
  }

  allAcked() {
    return until(() => this.acked === this.#log.length, { what: "kite to acknowledge every event" });
  }

  publish(...events) {
    for (const event of events) this.#log.push({ seq: this.nextSeq++, text: textOf(event) });
    for (const connection of this.connections) this.#feed(connection);
  }

  /** Sends a protocol message to the latest client. */
  send(message) {
    this.latest.socket.send(textOf(message));
  }

  /** Forgets events and cursors, as a relay that lost its database. */
  reset() {
    this.hangUp();
    for (const connection of this.connections) connection.position = undefined;
    this.#log = [];
    this.#cursors.clear();
    this.nextSeq = 1n;
  }

  serve(connection) {
    connection.socket.on("message", (bytes) => {
      const message = JSON.parse(bytes);
      if (message.type === "connect") this.#greet(connection, message);
      // JSON.parse would round a seq past 2^53.
      if (message.type === "ack") this.#acknowledge(connection, BigInt(/"seq"\s*:\s*(\d+)/.exec(bytes)[1]));
    });
  }

  /** Puts one event message on the wire. Tests replace it to fragment messages. */
  transmit(socket, message) {
    socket.send(message);
  }

  #greet(connection, hello) {
    const { socket } = connection;
    connection.hello = hello;
    if (hello.token !== API_KEY) {
      socket.send(JSON.stringify({ type: "error", code: 4001, message: "bad credentials" }));
      return socket.close();
    }
    socket.send(JSON.stringify({ type: "connected", last_seq: 0, client_id: hello.client_id }));
    connection.position = this.#cursors.get(hello.client_id) ?? 0;
    this.#feed(connection);
  }

  #feed(connection) {
    const { socket, hello } = connection;
    while (socket.readyState === socket.OPEN && connection.position < this.#log.length) {
      const { seq, text } = this.#log[connection.position++];
      if (this.honourScopes && !inScope(hello.scopes, JSON.parse(text))) continue;
      connection.sent.add(seq);
      this.transmit(socket, `{"type":"event","seq":${seq},"event":${text}}`);
    }
  }

  #acknowledge(connection, seq) {
    connection.acks.push(seq);
    if (!connection.sent.has(seq)) this.#strayAcks.push(seq);
    const clientId = connection.hello.client_id;
    const position = this.#log.findLastIndex((entry) => entry.seq === seq) + 1;
    this.#cursors.set(clientId, Math.max(position, this.#cursors.get(clientId) ?? 0));
  }
}

function inScope(scopes, { source, type }) {
  return scopes.some((scope) => {
    const [, kind, text] = /^(source|type):(.*)$/.exec(scope) ?? [];
    if (!kind) return scope === "*";
    return type.includes(text) || (kind === "source" && source.includes(text));
  });
}

export function startRelay(box, options = {}) {
  return new Relay(box, options).up();
}
