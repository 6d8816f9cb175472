import http from "node:http";
import net from "node:net";
import { Listener } from "./listener.mjs";

/**
 * A corporate proxy. Whatever name it is asked for, it connects to `target`, and only to it.
 * With `credentials`, a user and a password, it asks for those.
 */
export function startTunnel(box, target, { credentials } = {}) {
  const tunnel = new Listener(box, http.createServer());
  tunnel.requests = [];
  tunnel.server.on("request", (request, response) => {
    tunnel.requests.push(`${request.method} ${request.url}`);
    response.writeHead(403).end();
  });
  tunnel.server.on("connect", (request, client) => {
    tunnel.requests.push(`CONNECT ${request.url}`);
    if (credentials && request.headers["proxy-authorization"]?.split(" ")[1] !== btoa(credentials.join(":"))) {
      client.end("HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n");
      return;
    }
    const upstream = net.connect(target.port, target.host, () => {
      client.write("HTTP/1.1 200 Connection established\r\n\r\n");
      client.pipe(upstream).pipe(client);
    });
    upstream.on("error", () => client.destroy());
    client.on("close", () => upstream.destroy());
  });
  return tunnel.up();
}
