import assert from "node:assert/strict";
import { once } from "node:events";
import net from "node:net";
import { privateCertificate } from "./support/certificates.mjs";
import { event, idsOf, padding, series, textOf } from "./support/events.mjs";
import { spawnKite, startKite } from "./support/kite.mjs";
import { Listener } from "./support/listener.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { needsIpv6 } from "./support/system.mjs";
import { startTunnel } from "./support/tunnel.mjs";
import { until } from "./support/until.mjs";

/** A relay, and the environment in which kite reaches it by that road. */
async function startRoad(box, { secure = false, credentials } = {}) {
  const host = credentials ? "relay.test" : "localhost";
  const { tls, caFile } = secure ? await privateCertificate(box, host) : {};
  const relay = await startRelay(box, { tls });
  const env = { KITE_WS_URL: `${relay.scheme}://${host}:${relay.port}/ws`, SSL_CERT_FILE: caFile };
  if (!credentials) return { relay, env };
  const tunnel = await startTunnel(box, relay, { credentials });
  const proxy = `http://${credentials.map(encodeURIComponent).join(":")}@${tunnel.address}`;
  return { relay, tunnel, env: { ...env, HTTP_PROXY: proxy, HTTPS_PROXY: proxy } };
}

const credentials = ["me", `p@ss:%41${"x".repeat(100)}`];

for (const [name, road] of Object.entries({
  ws: {},
  wss: { secure: true },
  "ws through a proxy": { credentials },
  "wss through a proxy": { secure: true, credentials },
})) {
  topic(`the WebSocket client, over ${name}`, () => {
    scenario("a ping between fragments is answered before the message ends", async (box) => {
      const { relay, env } = await startRoad(box, road);
      const kite = await startKite(box, relay, {}, { env });
      relay.transmit = async (socket, message) => {
        socket.send(message.slice(0, 20), { fin: false });
        socket.ping("between");
        const [payload] = await once(socket, "pong");
        assert.equal(String(payload), "between");
        socket.send("", { fin: false });
        socket.send(message.slice(20));
      };
      const text = textOf(event("a", padding(300_000)));
      relay.publish(text);
      assert.deepEqual(await kite.printed(1), [text]);
      await relay.allAcked();
    });

    scenario("messages in the same packet as the 101 are read", async (box) => {
      const { relay, env } = await startRoad(box, road);
      const upgrade = relay.onUpgrade;
      relay.onUpgrade = (request, stream, head) => {
        stream.cork();
        upgrade(request, stream, head);
        for (const id of ["a", "b"]) relay.send(event(id));
        stream.uncork();
      };
      relay.onConnection = () => {};
      const kite = spawnKite(box, relay, { sources: [{ type: "relay", protocol: "cloudevents" }] }, { env });
      assert.deepEqual(idsOf(await kite.printed(2)), ["a", "b"]);
    });

    scenario("a burst that pauses reading arrives to its last byte", async (box) => {
      const { relay, env } = await startRoad(box, road);
      const kite = await startKite(box, relay, {}, { env });
      const events = series(3000).map((one) => ({ ...one, ...padding(3000) }));
      relay.publish(...events);
      assert.deepEqual(idsOf(await kite.printed(events.length)), idsOf(events.map(textOf)));
      assert.equal(relay.connections.length, 1);
    });

    scenario("a close is answered and shown, and kite's own is polite", async (box) => {
      const { relay, env } = await startRoad(box, road);
      const kite = await startKite(box, relay, {}, { env });
      relay.latest.socket.close(4321, "moving house");
      assert.equal((await once(relay.latest.socket, "close"))[0], 4321);
      await kite.logged(/closed the connection with code 4321: moving house/);

      await kite.logged(/\bsubscribed/, 2);
      const closed = once(relay.latest.socket, "close");
      await kite.stop();
      assert.equal((await closed)[0], 1000);
    });

    scenario("a connection that is cut is made again", async (box) => {
      const { relay, env } = await startRoad(box, road);
      const kite = await startKite(box, relay, {}, { env });
      relay.hangUp();
      await kite.logged(/the connection was closed/);
      relay.publish(event("a"));
      assert.deepEqual(idsOf(await kite.printed(1)), ["a"]);
    });

    scenario("a message of many fragments goes out whole", async (box) => {
      const { relay, env } = await startRoad(box, road);
      const scopes = ["*", `type:${"x".repeat(900_000)}`];
      await startKite(box, relay, { sources: [{ type: "relay", scopes }] }, { env });
      assert.deepEqual(relay.latest.hello.scopes, scopes);
    });
  });
}

topic("the WebSocket client's refusals", () => {
  scenario("a frame that breaks the protocol is named, and gets close code 1002", async (box) => {
    const relay = await startRelay(box);
    const kite = await startKite(box, relay);
    relay.latest.socket.send("{}", { mask: true });
    assert.equal((await once(relay.latest.socket, "close"))[0], 1002);
    await kite.logged(/broke the WebSocket protocol: a frame is masked/);
  });

  const upgraded = "HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n";
  for (const [what, answer, reason] of [
    ["a refusal", "HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n", /answered HTTP 403/],
    ["a redirect", "HTTP/1.1 302 Found\r\nLocation: /elsewhere\r\n\r\n", /answered HTTP 302/],
    ["a wrong digest", `${upgraded}Sec-WebSocket-Accept: eA==\r\n\r\n`, /Sec-WebSocket-Accept/],
    ["too many headers", upgraded + "a: b\r\n".repeat(5000), /larger than 16 KiB/],
    ["no answer", "", /the handshake failed/],
  ]) {
    scenario(`${what} ends the handshake`, async (box) => {
      const relay = await startRelay(box);
      const paths = [];
      relay.onUpgrade = (request, stream) => {
        paths.push(request.url);
        stream.end(answer);
      };
      await spawnKite(box, relay).logged(reason);
      await until(() => paths.length >= 2);
      assert.deepEqual(paths.slice(0, 2), ["/ws", "/ws"]);
    });
  }

  scenario("a proxy that refuses the tunnel is named, and so is one that is down", async (box) => {
    const { relay, tunnel, env } = await startRoad(box, { credentials });
    const kite = spawnKite(box, relay, {}, { env: { ...env, HTTP_PROXY: `http://me:wrong@${tunnel.address}` } });
    await kite.logged(new RegExp(`the proxy ${tunnel.address} refused the tunnel`));
    await tunnel.down();
    await kite.logged(new RegExp(`cannot connect to the proxy ${tunnel.address}`));
  });

  scenario("a proxy's password is sent even if there is no user name", async (box) => {
    const { relay, env } = await startRoad(box, { credentials: ["", "password"] });
    const kite = await startKite(box, relay, {}, { env });
    relay.publish(event("a"));
    assert.deepEqual(idsOf(await kite.printed(1)), ["a"]);
  });

  scenario("an address that stays silent is left for the next", needsIpv6(), async (box) => {
    const { tls, caFile } = await privateCertificate(box, "localhost");
    const silent = await new Listener(box, net.createServer()).up();
    const relay = await startRelay(box, { tls, host: "::1", port: silent.port });
    const env = { KITE_WS_URL: `wss://localhost:${relay.port}/ws`, SSL_CERT_FILE: caFile };
    const kite = await startKite(box, relay, {}, { env });
    assert.equal(silent.sockets.length, 1);
    assert.doesNotMatch(kite.stderr, /reconnecting/);
  });

  scenario("an SSL_CERT_FILE that cannot be read is an error", async (box) => {
    const { relay, env } = await startRoad(box, { secure: true });
    const kite = spawnKite(box, relay, {}, { env: { ...env, SSL_CERT_FILE: box.path("missing.pem") } });
    await kite.logged(/SSL_CERT_FILE: cannot read certificates/);
  });
});
