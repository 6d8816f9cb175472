import http from "node:http";
import { kiteCommand } from "./kite.mjs";
import { Listener } from "./listener.mjs";
import { startRelay } from "./relay.mjs";

/** A relay that also takes requests. `answers` maps a method to its payload, or to `(request, socket) => {}`. */
export async function startAccountRelay(box, answers = {}) {
  const relay = await startRelay(box);
  relay.requests = [];
  relay.onConnection = (connection) => {
    relay.serve(connection);
    connection.socket.on("message", (bytes) => {
      const request = JSON.parse(bytes);
      if (request.type !== "request") return;
      relay.requests.push({ method: request.method, params: request.params });
      const answer = answers[request.method];
      if (typeof answer === "function") answer(request, connection.socket);
      else respond(connection.socket, request, answer);
    });
  };
  relay.command = (args, { env, ...options } = {}) =>
    kiteCommand(box, args, { env: { ...relay.settings, ...env }, ...options });
  return relay;
}

export function respond(socket, { id }, payload, ok = true) {
  socket.send(JSON.stringify({ type: "response", id, ok, payload }));
}

export const DEVICE_CODE = "device-code-that-must-stay-secret";

/** The device flow. `polls` are `[status, body]` in order, and the last repeats; status 0 hangs up. */
export async function startLoginServer(box, polls, grant = {}) {
  const requests = [];
  const server = http.createServer(async (request, response) => {
    let text = "";
    for await (const piece of request) text += piece;
    requests.push({ path: request.url, body: JSON.parse(text), at: performance.now() });
    const [status, body] = request.url.endsWith("/device-code")
      ? [200, { device_code: DEVICE_CODE, user_code: "WXYZ-1234", interval: 1, ...grant }]
      : (polls[requests.length - 2] ?? polls.at(-1));
    if (status === 0) return request.socket.destroy();
    response.writeHead(status, { "content-type": "application/json", connection: "close" }).end(JSON.stringify(body));
  });
  const listener = await new Listener(box, server).up();
  return Object.assign(listener, { requests, url: `http://${listener.address}` });
}
