import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import https from "node:https";
import net from "node:net";
import { fileURLToPath } from "node:url";
import { privateCertificate } from "./support/certificates.mjs";
import { KITE, kiteCommand, startKite } from "./support/kite.mjs";
import { Listener } from "./support/listener.mjs";
import { Program } from "./support/program.mjs";
import { scenario } from "./support/scenario.mjs";
import { until } from "./support/until.mjs";

const SITE = fs.readFileSync(new URL("../../packaging/nginx/kite.conf", import.meta.url), "utf8");
const NGINX = [fileURLToPath(new URL("../.tools/nginx", import.meta.url)), "/usr/sbin/nginx"].find(fs.existsSync);
const TOKEN = "hook-token-of-the-test";
const CREDENTIALS = { KITE_API_KEY: "api-key-of-the-test", KITE_TEAM_ID: "acme", KITE_HOOK_TOKEN: TOKEN };
const MIB = 1024 * 1024;

function siteWith(replacements) {
  return Object.entries(replacements).reduce((text, [from, to]) => {
    assert.ok(text.includes(from), `kite.conf has no ${from}`);
    return text.replaceAll(from, to);
  }, SITE);
}

/** nginx cannot be given port 0, so another test may take the port first. Then it tries another. */
async function startNginx(box, upstream) {
  assert.ok(NGINX, "there is no nginx: run scripts/setup test");
  const folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`);
  box.write(
    "nginx.conf",
    `daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
     http { access_log default-access.log; ${folders.join(" ")} include kite.conf; }`,
  );
  for (;;) {
    const free = await new Listener(box, net.createServer()).up();
    await free.down();
    const site = siteWith({
      "listen 443": `listen ${free.address}`,
      "127.0.0.1:7700": upstream,
      "/etc/letsencrypt/live/kite.example.com/fullchain.pem": box.path("host.pem"),
      "/etc/letsencrypt/live/kite.example.com/privkey.pem": box.path("host.key"),
      "/var/log/nginx": box.dir,
    });
    box.write("kite.conf", site);
    const nginx = new Program(box, [NGINX, "-p", box.dir, "-e", "stderr", "-c", "nginx.conf"]);
    await until(() => box.exists("nginx.pid") || nginx.status !== undefined);
    if (nginx.status === undefined) return { nginx, port: free.port };
    await nginx.ended();
    assert.match(nginx.stderr, /Address already in use/);
  }
}

async function relayBehindNginx(box) {
  const { caFile } = await privateCertificate(box, "localhost");
  const relay = new Program(box, [KITE, "serve", "--listen", "127.0.0.1:0"], { env: CREDENTIALS });
  const [listening] = await relay.logged(/listening on http:/);
  const { nginx, port } = await startNginx(box, listening.split("http://")[1]);

  async function post(path, body, headers = {}) {
    const target = { host: "127.0.0.1", servername: "localhost", port, path, ca: box.read("ca.pem"), agent: false };
    const request = https.request({ ...target, method: "POST", headers }).end(body);
    const [response] = await once(request, "response");
    request.destroy();
    return response.statusCode;
  }
  const env = { ...CREDENTIALS, SSL_CERT_FILE: caFile, KITE_WS_URL: `wss://localhost:${port}/ws` };
  return { relay, nginx, port, post, env };
}

scenario("behind nginx, webhooks come in over https and go out over wss", async (box) => {
  const { port, post, env } = await relayBehindNginx(box);
  // This leaves nginx an idle connection to kite, on which the upgrade then comes.
  assert.equal(await post(`/hooks/acme/app/${TOKEN}`, "{}"), 202);
  const agent = await startKite(box, null, {}, { env });

  const sent = await kiteCommand(box, ["send", "--url", `https://localhost:${port}`], { env });
  assert.equal(sent.status, 0, sent.stderr);
  const large = { text: "x".repeat(2 * MIB) };
  assert.equal(await post("/hooks/acme/app/wrong", "{}"), 401);
  assert.equal(await post(`/hooks/acme/app/${TOKEN}`, JSON.stringify(large)), 202);

  const events = (await agent.printed(2)).map((line) => JSON.parse(line));
  assert.deepEqual(
    events.map((event) => event.type),
    ["com.github.push", "com.app.event"],
  );
  assert.deepEqual(events[1].data, large);
  assert.ok(!agent.stdout.includes(TOKEN));
});

scenario("nginx takes a body as large as kite does, and no larger", async (box) => {
  const { post } = await relayBehindNginx(box);
  const path = `/hooks/acme/app/${TOKEN}`;
  // Only kite calls it an invalid event, and only once it has read it all. Storing it would be slow.
  assert.equal(await post(path, "x".repeat(32 * MIB), { "content-type": "application/cloudevents+json" }), 400);
  assert.equal(await post(path, "", { "content-length": 32 * MIB + 1 }), 413);
});

scenario("no log of nginx's holds the hook token, whatever becomes of the request", async (box) => {
  const { relay, nginx, post } = await relayBehindNginx(box);
  const path = `/hooks/acme/app/${TOKEN}`;
  assert.equal(await post(path, "{}"), 202);
  assert.equal(await post(`/hooks/app/${TOKEN}?token=${TOKEN}`, "{}"), 401);
  assert.equal(await post(`/hook/acme/app/${TOKEN}`, "{}"), 404);
  assert.equal(await post(path, "", { "content-length": 64 * MIB }), 413);
  await relay.stop();
  assert.equal(await post(path, "{}"), 502);

  await until(() => box.lines("kite-access.log").length === 5);
  await nginx.stop();
  assert.match(box.read("kite-access.log"), /POST \/hooks\/ 502/);
  const logs = ["kite-access.log", "kite-error.log", "default-access.log"].map((name) => box.read(name));
  for (const log of [...logs, nginx.stderr]) assert.ok(!log.includes(TOKEN), log);
});
