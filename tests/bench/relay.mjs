// A relay on loopback for one client and one run.

import { once } from "node:events";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { WebSocketServer } from "ws";
import { privateCertificate } from "../e2e/support/certificates.mjs";

const TLS_HOST = "localhost";
const TLS_WRITE_BYTES = 256 * 1024;

/** The size of the unmasked frame that starts at `at`, with its header. */
function frameBytes(frames, at) {
  const length = frames[at + 1];
  if (length === 127) return 10 + Number(frames.readBigUInt64BE(at + 2));
  return length === 126 ? 4 + frames.readUInt16BE(at + 2) : 2 + length;
}

/**
 * Node.js encrypts all of a write before it sends any, and the client would sit idle meanwhile.
 * Each piece ends with a frame, because a pong may be written between two.
 */
async function writeInPieces(socket, frames) {
  for (let start = 0, end = 0; start < frames.length; start = end) {
    while (end < frames.length && end - start < TLS_WRITE_BYTES) end += frameBytes(frames, end);
    await new Promise((written) => socket.write(frames.subarray(start, end), written));
  }
}

class Link {
  #socket;
  #tcp;
  #greeting;
  #awaited = [];
  #written = Promise.resolve();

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

  /** The frames are ready-made, so that the sender is neither the limit nor a rival for CPU. */
  send(frames) {
    if (this.#tcp.encrypted) this.#written = this.#written.then(() => writeInPieces(this.#tcp, frames));
    else this.#tcp.write(frames);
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

/** Makes a certificate as the end-to-end tests do, with a folder of the run in place of their sandbox. */
function makeCertificate(run) {
  const dir = run.makeFolder(tmpdir());
  const path = (file) => join(dir, file);
  const read = (file) => readFileSync(path(file));
  const box = { dir, path, read, env: { PATH: process.env.PATH }, programs: [], defer: (cleanup) => run.defer(cleanup) };
  return privateCertificate(box, TLS_HOST);
}

/** `link` resolves when the client has connected. A `secure` relay speaks TLS, and its client must trust `caFile`. */
export async function startRelay(run, { secure = false } = {}) {
  const { tls, caFile } = secure ? await makeCertificate(run) : {};
  const listener = secure ? https.createServer(tls) : http.createServer();
  const server = new WebSocketServer({ server: listener, perMessageDeflate: false });
  run.defer(() => {
    for (const client of server.clients) client.terminate();
    listener.close();
  });
  listener.listen(0, "127.0.0.1");
  await once(server, "listening");
  const link = once(server, "connection").then(([socket, request]) => new Link(run, socket, request.socket));
  return { url: `${secure ? `wss://${TLS_HOST}` : "ws://127.0.0.1"}:${listener.address().port}/ws`, caFile, link };
}
