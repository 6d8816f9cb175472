import http from "node:http";
import https from "node:https";
import { Listener } from "./listener.mjs";
import { until } from "./until.mjs";

/** An HTTP server that records what it is sent. */
class Handler extends Listener {
  /** `{id, method, url, headers, rawHeaders, body, time, status}` of every whole request so far. */
  requests = [];

  constructor(box, { answer = () => 200, tls, ...address }) {
    super(box, (tls ? https : http).createServer({ keepAliveTimeout: 0, ...tls }), address);
    /** Gives a status, `{status, headers, body}`, or a promise of either. */
    this.answer = answer;
    this.server.on("request", (incoming, response) => {
      const chunks = [];
      incoming.on("data", (chunk) => chunks.push(chunk));
      incoming.on("end", () => this.#respond(incoming, Buffer.concat(chunks), response));
    });
  }

  async #respond({ method, url, headers, rawHeaders }, body, response) {
    const request = { id: headers["x-kite-event-id"], method, url, headers, rawHeaders, body, time: performance.now() };
    this.requests.push(request);
    const answer = await this.answer(request);
    request.status = answer.status ?? answer;
    response.writeHead(request.status, answer.headers).end(answer.body);
  }

  /** A proxy sink that points here. */
  sink(options) {
    return { type: "proxy", target: `http://${this.address}/hook`, ...options };
  }

  /** The event id of every request. */
  get ids() {
    return this.requests.map(({ id }) => id);
  }

  /** The ids that were answered with 200. */
  get accepted() {
    return this.requests.filter(({ status }) => status === 200).map(({ id }) => id);
  }

  /** Waits for `count` requests, and gives all there are. */
  async received(count) {
    await until(() => this.requests.length >= count, { what: `${count} HTTP requests` });
    return this.requests;
  }
}

export function startHandler(box, options = {}) {
  return new Handler(box, options).up();
}

/** An answer that never comes. */
export const hang = () => new Promise(() => {});

/** Gives these answers in turn, and 200 from then on. */
export function inTurn(...answers) {
  return () => answers.shift() ?? 200;
}
