// The Events extension in plain JSON-RPC, and a receiver for its callbacks.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import http from "node:http";
import { createInterface } from "node:readline";
import { Webhook } from "standardwebhooks";
import { privateCertificate } from "./certificates.mjs";
import { startHandler } from "./handler.mjs";
import { kiteCommand, spawnKite } from "./kite.mjs";
import { mcpSink, MODERN_META, MODERN_VERSION, request, urlOf } from "./mcp.mjs";
import * as queue from "./queue.mjs";
import { startRelay } from "./relay.mjs";
import { until } from "./until.mjs";

export const ANY = "kite.event";
export const TOKEN = "token-of-the-mcp-clients";
export const SUBSCRIPTION_ID = "io.modelcontextprotocol/subscriptionId";
export const CODES = { invalid: -32602, notFound: -32023, forbidden: -32024, exhausted: -32025, unsupported: -32026 };

export const newSecret = (bytes = 32) => `whsec_${randomBytes(bytes).toString("base64")}`;
/** The ids that the senders gave. */
export const idsIn = (occurrences) => occurrences.map(({ data }) => data.id);

/** A client. A subclass has `send(message)`, which gives the function that cancels the request. */
class Peer {
  messages = [];
  #lastId = 0;

  start(method, params) {
    const id = ++this.#lastId;
    const cancel = this.send(request(id, method, { ...params, _meta: MODERN_META }));
    const notices = (kind = "") =>
      this.messages.filter((one) => one.params?._meta?.[SUBSCRIPTION_ID] === id && one.method.endsWith(kind));
    const answer = () => until(() => this.messages.find((one) => one.id === id), { what: `the answer to ${method}` });
    /** Waits for `count` notifications whose method ends so, and gives the params of all. */
    const got = async (kind, count = 1) => {
      await until(() => notices(kind).length >= count, { what: `${count} of ${kind}` });
      return notices(kind).map(({ params }) => params);
    };
    return { id, cancel, notices, answer, got };
  }

  async call(method, params) {
    const { result, error } = await this.start(method, params).answer();
    assert.equal(error, undefined);
    assert.equal(result.resultType, "complete");
    return result;
  }

  async refusal(method, params) {
    const { error } = await this.start(method, params).answer();
    assert.ok(error, `${method} took ${JSON.stringify(params)}`);
    return error;
  }

  poll(params) {
    return this.call("events/poll", { name: ANY, ...params });
  }

  /** Polls until there is no more, and gives the results. */
  async drain(params) {
    const pages = [await this.poll(params)];
    while (pages.at(-1).hasMore) pages.push(await this.poll({ ...params, cursor: pages.at(-1).cursor }));
    return pages;
  }

  async stream(params) {
    const stream = this.start("events/stream", { name: ANY, ...params });
    await stream.got("active");
    return stream;
  }
}

class StdioPeer extends Peer {
  constructor({ child }) {
    super();
    this.stdin = child.stdin;
    let rest = "";
    child.stdout.on("data", (text) => {
      const lines = (rest + text).split("\n");
      rest = lines.pop();
      for (const line of lines) this.messages.push(JSON.parse(line));
    });
  }

  send(message) {
    this.stdin.write(`${JSON.stringify(message)}\n`);
    return () => this.send({ jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: message.id } });
  }
}

class HttpPeer extends Peer {
  /** The responses so far, by the request's id. */
  responses = {};

  constructor(url, token) {
    super();
    Object.assign(this, { url, token });
  }

  send(message, changes = {}) {
    const headers = Object.entries({
      authorization: `Bearer ${this.token}`,
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      "mcp-protocol-version": MODERN_VERSION,
      "mcp-method": message.method,
      "mcp-name": message.params.name,
      ...changes,
    }).filter(([, value]) => value !== undefined);
    const options = { method: "POST", headers: Object.fromEntries(headers), agent: false };
    const outgoing = http.request(this.url, options, (response) => {
      this.responses[message.id] = response.on("error", () => {});
      createInterface(response)
        .on("error", () => {})
        .on("line", (line) => /^(data: )?{/.test(line) && this.messages.push(JSON.parse(line.replace(/^data: /, ""))));
    });
    outgoing.on("error", () => {}).end(JSON.stringify(message));
    return () => outgoing.destroy();
  }
}

/** A kite with an `mcp_server` sink and a relay. `start` may be called again, and keeps the queue and the port. */
class Server {
  listen = "127.0.0.1:0";
  #published = 0;

  async start({ sink, env } = {}) {
    const { box, relay } = this;
    const onHttp = this.transport === "HTTP" && { listen: this.listen, token_env: "MCP_TOKEN" };
    this.manifest = { sink: mcpSink({ ...onHttp, ...this.options.sink, ...sink }) };
    this.env = { MCP_TOKEN: TOKEN, ...this.options.env, ...env };
    this.kite = spawnKite(box, relay, this.manifest, { env: this.env });
    if (onHttp) this.url = await urlOf(this.kite);
    if (onHttp) this.listen = new URL(this.url).host;
    this.peer = onHttp ? new HttpPeer(this.url, this.env.MCP_TOKEN) : new StdioPeer(this.kite);
    await this.peer.call("events/list");
    return this;
  }

  async restart(changes, signal = "SIGKILL") {
    await this.kite.stop(signal);
    await this.start(changes);
  }

  /** Waits until the sink has them. */
  async publish(...events) {
    this.relay.publish(...events);
    this.#published += events.length;
    await queue.reaches(this.box, "delivered", this.#published);
  }

  /** Removes every finished event, as retention would. */
  async forget() {
    assert.equal((await kiteCommand(this.box, ["queue", "flush", "0s"])).status, 0);
    this.#published = 0;
  }
}

export async function startServer(box, transport, { sink, env } = {}) {
  const relay = await startRelay(box);
  return Object.assign(new Server(), { box, relay, transport, options: { sink, env } }).start();
}

/**
 * An HTTPS server, with the `env` that makes kite trust it and the `sink` options that list it. It echoes challenges,
 * and gives other messages to `reply`, which may be changed.
 */
export async function startReceiver(box, certificate) {
  const { tls, caFile } = certificate ?? (await privateCertificate(box, "127.0.0.1"));
  const receiver = await startHandler(box, {
    tls,
    answer: (post) => {
      post.json = JSON.parse(post.body);
      return post.json.type === "verification" ? receiver.verify(post) : receiver.reply(post);
    },
  });
  const secret = newSecret();
  const posts = (type, path) =>
    receiver.requests.filter(({ json, url }) => json.type === type && (!path || url === path));
  return Object.assign(receiver, {
    certificate: { tls, caFile },
    env: { SSL_CERT_FILE: caFile },
    sink: { callback_hosts: [receiver.address], retry: { initial_interval: "20ms", multiplier: 1, max_attempts: 3 } },
    secret,
    verify: ({ json }) => ({ status: 200, body: JSON.stringify({ challenge: json.challenge }) }),
    reply: () => 200,
    /** The params of `events/subscribe` and `events/unsubscribe`. */
    params: ({ path = "/hook", delivery, ...more } = {}) => ({
      name: ANY,
      delivery: { mode: "webhook", url: `https://${receiver.address}${path}`, secret, ...delivery },
      ...more,
    }),
    /** The requests of one type. Events have none. */
    posts,
    async got(count, type, path) {
      await until(() => posts(type, path).length >= count, { what: `${count} posts of ${type ?? "events"}` });
      return posts(type, path);
    },
  });
}

/** Throws unless the Standard Webhooks library accepts the request. */
export const verified = ({ body, headers }, secret) => new Webhook(secret).verify(body, headers);

/** Makes a receiver pass all its requests to a handler of the Fetch API. */
export function handOver(receiver, handler) {
  receiver.answer = async ({ method, url, headers, body }) => {
    const response = await handler(new Request(`https://${receiver.address}${url}`, { method, headers, body }));
    return { status: response.status, body: await response.text() };
  };
}
