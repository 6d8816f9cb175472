// Run by scripts/try-sidecar, which builds the images. Users, mounts and variables are those of compose.yaml.
import assert from "node:assert/strict";
import fs from "node:fs";
import { fileURLToPath } from "node:url";
import { event, idsOf, series } from "../e2e/support/events.mjs";
import { Program, outputOf } from "../e2e/support/program.mjs";
import { API_KEY, TEAM_ID, startRelay } from "../e2e/support/relay.mjs";
import { scenario } from "../e2e/support/scenario.mjs";
import { until } from "../e2e/support/until.mjs";

const { KITE_IMAGE, KITE_ROOT, AGENT_ROOT } = process.env;
const image = JSON.parse(KITE_IMAGE).OCIv1.config;
const inCheckout = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const KITE_GROUP = 10001;
const AGENT_ID = 10002;

function contained(root, user, groups, workdir, mounts, command) {
  const namespaces = ["unshare", "--mount", "--pid", "--ipc", "--uts", "--fork", "--kill-child"];
  return [...namespaces, inCheckout("tests/sidecar/contain"), root, user, groups, workdir, ...mounts, "--", ...command];
}

/** An empty volume, which takes the owner and mode of the image's folder. */
function newVolume(box, name, target) {
  const { uid, gid, mode } = fs.statSync(KITE_ROOT + target);
  fs.rmSync(box.path(name), { recursive: true, force: true });
  fs.mkdirSync(box.path(name), { mode });
  fs.chownSync(box.path(name), uid, gid);
}

function inKite(box, args) {
  return contained(
    KITE_ROOT,
    image.User,
    KITE_GROUP,
    image.WorkingDir,
    [
      `${inCheckout("packaging/container")}:/etc/kite:ro`,
      `${box.path("secrets")}:/run/secrets:ro`,
      `${box.path("queue")}:/var/lib/kite:rw`,
      `${box.path("socket")}:/run/kite:rw`,
    ],
    ["env", "-u", "HOME", ...image.Env, ...image.Entrypoint, ...args],
  );
}

function startAgent(box, group) {
  const mounts = [`${inCheckout("examples/consumers")}:/app:ro`, `${box.path("socket")}:/run/kite:ro`];
  const command = ["python3", "/app/consumer.py", "/run/kite/events.sock"];
  return new Program(box, contained(AGENT_ROOT, `${AGENT_ID}:${AGENT_ID}`, group, "/", mounts, command));
}

const firstProcessOf = ({ pid }) => Number(fs.readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8"));

function assertConfined(container, uid) {
  const proc = `/proc/${firstProcessOf(container)}`;
  const status = fs.readFileSync(`${proc}/status`, "utf8");
  for (const line of [/^NSpid:.*\t1$/m, new RegExp(`^Uid:(\t${uid}){4}$`, "m"), /^CapBnd:\t0+$/m, /^NoNewPrivs:\t1$/m]) {
    assert.match(status, line);
  }
  assert.throws(() => fs.writeFileSync(`${proc}/root/tmp/probe`, ""), { code: "EROFS" });
}

function stop(container, signal) {
  process.kill(firstProcessOf(container), signal);
  return container.ended();
}

const probe = async (path) => (await fetch(`http://127.0.0.1:7701${path}`)).status;

scenario("kite feeds another user's consumer through a relay outage and the loss of its volume", async (box, t) => {
  const relay = await startRelay(box);
  box.write("secrets/api-key", `${API_KEY}\n`);
  newVolume(box, "queue", "/var/lib/kite");
  newVolume(box, "socket", "/run/kite");
  const env = {
    KITE_WS_URL: relay.url,
    KITE_TEAM_ID: TEAM_ID,
    KITE_CLIENT_ID: "my-agent",
    KITE_API_KEY_FILE: "/run/secrets/api-key",
  };
  const ask = (...args) => outputOf(box, inKite(box, [...args, "--manifest", "/etc/kite/kite.json"]));
  async function startKite() {
    const kite = new Program(box, inKite(box, image.Cmd), { env });
    await kite.logged(/\bsubscribed/);
    return kite;
  }

  let kite = await startKite();
  assertConfined(kite, 10001);
  await ask("health");
  t.diagnostic("kite is PID 1, not root, on a read-only root, and healthy");

  const outsider = startAgent(box, AGENT_ID);
  await outsider.logged(/Permission denied/);
  await stop(outsider, "SIGTERM");
  let agent = startAgent(box, KITE_GROUP);
  relay.publish(...series(100));
  await relay.allAcked();
  assert.deepEqual(idsOf(await agent.printed(100)), idsOf(series(100)));
  assertConfined(agent, AGENT_ID);
  t.diagnostic("100 events reached a consumer in kite's group, and one outside it was refused");

  await relay.down();
  await until(async () => (await probe("/readyz")) === 503);
  assert.equal(await probe("/healthz"), 200);
  await relay.up();
  await until(async () => (await probe("/readyz")) === 200);
  t.diagnostic("a relay outage failed /readyz and not /healthz");

  assert.equal(await stop(agent, "SIGTERM"), 0);
  relay.publish(event("waiting"));
  await until(async () => (await ask("queue", "list", "--json")).includes('"waiting"'));
  await stop(kite, "SIGKILL");
  newVolume(box, "queue", "/var/lib/kite");
  kite = await startKite();
  agent = startAgent(box, KITE_GROUP);
  await relay.allAcked();
  assert.deepEqual(idsOf(await agent.printed(1)), ["waiting"]);
  t.diagnostic("after SIGKILL and the loss of the queue, only the waiting event came again");

  assert.equal(await stop(kite, "SIGTERM"), 0);
  for (const line of kite.stderr.trimEnd().split("\n")) JSON.parse(line);
  t.diagnostic("SIGTERM ended kite with status 0, and its log was JSON");
});
