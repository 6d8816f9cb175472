import assert from "node:assert/strict";
import { nkeys } from "nats";
import { privateCertificate } from "./support/certificates.mjs";
import { event, idsOf } from "./support/events.mjs";
import { runInput } from "./support/kite.mjs";
import { anotherMachine, spawnWorker, startNats, startWorker } from "./support/nats.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { until } from "./support/until.mjs";

const SECRET = 'a "secret" with \\ in it';

/** One event goes in through a sink and out through a source, both with these options. */
async function assertAdmitted(box, nats, options, env) {
  const run = await runInput(box, { sink: nats.sink(options) }, [event("e1")], { env });
  assert.equal(run.status, 0);
  const machine = anotherMachine(box);
  const worker = await startWorker(machine, nats.source(options), {}, { env });
  await until(() => idsOf(machine.lines("handled.jsonl")).includes("e1"));
  assert.equal(await worker.stop(), 0);
  assert.doesNotMatch(run.stderr + worker.stderr, /secret/);
}

async function assertRefused(box, source, env, message) {
  const worker = spawnWorker(anotherMachine(box), source, {}, { env });
  await worker.logged(message);
  assert.equal(await worker.stop(), 0);
  assert.doesNotMatch(worker.stderr, /secret|subscribed/);
}

/** A NATS JWT for the key `subject`. */
function jwt(issuer, subject, claims) {
  const encode = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
  const body = { iat: 1, iss: issuer.getPublicKey(), sub: subject.getPublicKey(), nats: { version: 2, ...claims } };
  const signed = `${encode({ typ: "JWT", alg: "ed25519-nkey" })}.${encode(body)}`;
  return `${signed}.${Buffer.from(issuer.sign(Buffer.from(signed))).toString("base64url")}`;
}

function writeCreds(box, name, account) {
  const user = nkeys.createUser();
  const block = (title, text) => `-----BEGIN ${title}-----\n${text}\n------END ${title}------\n`;
  const token = jwt(account, user, { type: "user", subs: -1, data: -1, payload: -1 });
  box.write(name, block("NATS USER JWT", token) + block("USER NKEY SEED", Buffer.from(user.getSeed())));
  return box.path(name);
}

topic("getting into NATS", () => {
  scenario("a user and a password", async (box) => {
    const nats = await startNats(box, { authorization: { user: "kite", password: SECRET } });
    const options = { user: "kite", password_env: "NATS_PASSWORD" };
    await assertAdmitted(box, nats, options, { NATS_PASSWORD: SECRET });
    await assertRefused(box, nats.source(options), { NATS_PASSWORD: "wrong secret" }, /refused the credentials.*NATS_PASSWORD/);
    await assertRefused(box, nats.source(), {}, /refused the credentials: give "user"/);
  });

  scenario("a token", async (box) => {
    const nats = await startNats(box, { authorization: { token: SECRET } });
    await assertAdmitted(box, nats, { token_env: "NATS_TOKEN" }, { NATS_TOKEN: SECRET });
    await assertRefused(box, nats.source({ token_env: "NATS_TOKEN" }), { NATS_TOKEN: "wrong secret" }, /refused.*NATS_TOKEN/);
  });

  scenario("a creds file", async (box) => {
    const [operator, system, account] = [nkeys.createOperator(), nkeys.createAccount(), nkeys.createAccount()];
    const unlimited = (...names) => Object.fromEntries(names.map((name) => [name, -1]));
    const limits = unlimited("subs", "data", "payload", "conn", "disk_storage", "streams", "consumer");
    box.write("operator.jwt", jwt(operator, operator, { type: "operator" }));
    const nats = await startNats(box, {
      operator: "operator.jwt",
      system_account: system.getPublicKey(),
      resolver: "MEMORY",
      resolver_preload: {
        [system.getPublicKey()]: jwt(operator, system, { type: "account" }),
        [account.getPublicKey()]: jwt(operator, account, { type: "account", limits }),
      },
    });
    await assertAdmitted(box, nats, { creds_file: writeCreds(box, "good.creds", account) });
    const stranger = writeCreds(box, "stranger.creds", nkeys.createAccount());
    await assertRefused(box, nats.source({ creds_file: stranger }), {}, /refused the credentials.*stranger.creds/);
  });

  scenario("the documented permissions are enough, and a missing one is named", async (box) => {
    const user = (name, ...publish) => ({ user: name, password: SECRET, permissions: { publish, subscribe: "_INBOX.>" } });
    const api = ["STREAM.INFO.EVENTS", "STREAM.CREATE.EVENTS"].concat(
      ["INFO", "DURABLE.CREATE", "MSG.NEXT"].map((call) => `CONSUMER.${call}.EVENTS.workers`),
    );
    const users = [user("kite", "events.all", "$JS.ACK.EVENTS.workers.>", ...api.map((call) => `$JS.API.${call}`)), user("guest", "other")];
    const nats = await startNats(box, { authorization: { users } });
    const env = { NATS_PASSWORD: SECRET };
    await assertAdmitted(box, nats, { user: "kite", password_env: "NATS_PASSWORD" }, env);
    const guest = nats.source({ user: "guest", password_env: "NATS_PASSWORD" });
    await assertRefused(box, guest, env, /Permissions Violation for Publish to "\$JS.API.CONSUMER.INFO/);
  });

  scenario("TLS checks the server's certificate and name, and offers a client's", async (box) => {
    const { caFile } = await privateCertificate(box, "localhost");
    const pair = { cert_file: box.path("host.pem"), key_file: box.path("host.key") };
    const tls = { ...pair, ca_file: caFile };
    const nats = await startNats(box, { host: "127.0.0.1", tls: { ...tls, verify: true, timeout: 20 } });
    const url = `tls://localhost:${nats.port}`;
    await assertAdmitted(box, nats, { url, tls });
    await assertRefused(box, nats.source({ url, tls: pair }), {}, /unable to get local issuer|self.signed/);
    await assertRefused(box, nats.source({ tls }), {}, /mismatch/);
    await assertRefused(box, nats.source({ url, tls: { ca_file: caFile } }), {}, /NATS at localhost.*trying again/);
  });

  scenario("tls:// never falls back to plain text", async (box) => {
    const nats = await startNats(box);
    await assertRefused(box, nats.source({ url: nats.url.replace("nats:", "tls:") }), {}, /does not ask for TLS/);
  });

  scenario("a missing secret or file stops the start", async (box) => {
    const nats = await startNats(box);
    for (const [options, message] of [
      [{ token_env: "NATS_TOKEN" }, /NATS_TOKEN/],
      [{ tls: { ca_file: "missing.pem" } }, /ca_file.*missing.pem/],
    ]) {
      const { status, stderr } = await runInput(box, { sink: nats.sink(options) }, [event("e1")]);
      assert.equal(status, 2);
      assert.match(stderr, message);
    }
  });
});
