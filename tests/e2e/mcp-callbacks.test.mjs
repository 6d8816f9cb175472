import assert from "node:assert/strict";
import { privateCertificate } from "./support/certificates.mjs";
import { event, githubEvent, series, withoutRepeats } from "./support/events.mjs";
import { hang } from "./support/handler.mjs";
import { kiteCommand, spawnKite, writeManifest } from "./support/kite.mjs";
import { mcpSink } from "./support/mcp.mjs";
import { CODES, idsIn, newSecret, startReceiver, startServer, verified } from "./support/mcp-events.mjs";
import * as queue from "./support/queue.mjs";
import { reload } from "./support/reload.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { until } from "./support/until.mjs";

const HOUR = 3_600_000;
const sent = (posts) => idsIn(posts.map(({ json }) => json));
const idOf = (post) => post.json.data?.id;
const stored = (box) => queue.sql(box, "SELECT count(*) FROM state WHERE CAST(value AS TEXT) LIKE '%whsec_%'");

async function start(box, sink, transport = "stdio") {
  const receiver = await startReceiver(box);
  const server = await startServer(box, transport, { env: receiver.env, sink: { ...receiver.sink, ...sink } });
  return {
    receiver,
    server,
    subscribe: (params) => server.peer.call("events/subscribe", receiver.params(params)),
    refusal: (params, method = "events/subscribe") => server.peer.refusal(method, receiver.params(params)),
  };
}

for (const transport of ["stdio", "HTTP"]) {
  topic(`MCP callbacks, subscribed over ${transport}`, () => {
    scenario("a challenge comes first, and every message is signed", async (box) => {
      const { receiver, server, subscribe, refusal } = await start(box, {}, transport);
      assert.deepEqual((await server.peer.call("events/list")).events[0].delivery, ["poll", "push", "webhook"]);
      await server.publish(event("early"));
      const all = await subscribe();
      const pushes = await subscribe({ arguments: { source: "github", type: "com.github.push" } });
      assert.deepEqual([all.truncated, all.deliveryStatus, receiver.requests.length], [false, undefined, 1]);
      assert.match(receiver.requests[0].headers["webhook-id"], /^msg_verification_\w{32}$/);

      await server.publish(githubEvent("push", "push"), event("a"));
      const posts = await receiver.got(3);
      const of = ({ id }) => posts.filter(({ headers }) => headers["x-mcp-subscription-id"] === id);
      assert.deepEqual([sent(of(all)), sent(of(pushes))], [["push", "a"], ["push"]]);
      assert.equal(of(all)[0].json.eventId, of(pushes)[0].json.eventId);
      assert.equal(new Set(posts.map(({ headers }) => headers["webhook-id"])).size, 3);
      for (const post of receiver.requests) {
        assert.deepEqual(verified(post, receiver.secret), post.json);
        assert.deepEqual([post.method, post.headers["content-type"]], ["POST", "application/json"]);
        assert.match(post.headers["webhook-id"], /^[\w-]{32,}$/);
      }

      const reordered = { arguments: { type: "com.github.push", source: "github" } };
      const again = await until(async () => {
        const result = await subscribe(reordered);
        return result.cursor === of(all)[1].json.cursor && result;
      });
      const { active, lastError } = again.deliveryStatus;
      assert.deepEqual([again.id, active, lastError], [pushes.id, true, null]);

      await server.peer.call("events/unsubscribe", receiver.params(reordered));
      const { code, data } = await refusal(reordered, "events/unsubscribe");
      assert.deepEqual([code, data], [CODES.notFound, { kind: "subscription" }]);
      await server.publish(githubEvent("later", "push"), event("last"));
      assert.deepEqual(sent((await receiver.got(5)).slice(3)), ["later", "last"]);
      assert.ok(!server.kite.stderr.includes(receiver.secret));
    });

    scenario("a kill loses nothing, and delivery goes on without a refresh or a challenge", async (box) => {
      const { receiver, server, subscribe } = await start(box, {}, transport);
      const { id } = await subscribe();
      const events = series(60);
      for (const round of [0, 1, 2]) {
        const stuck = `e${20 * round + 10}`;
        receiver.reply = (post) => (idOf(post) === stuck ? hang() : 200);
        server.relay.publish(...events.slice(20 * round, 20 * round + 20));
        await until(() => sent(receiver.posts()).includes(stuck));
        await server.kite.kill();
        receiver.reply = () => 200;
        await server.start();
      }
      const taken = () => receiver.posts().filter(({ status }) => status === 200);
      await until(() => sent(taken()).includes("e60"));
      assert.deepEqual(
        withoutRepeats(sent(taken())),
        events.map((one) => one.id),
      );
      assert.equal(new Set(receiver.posts().map(({ headers }) => headers["webhook-id"])).size, 60);
      assert.deepEqual([(await subscribe()).id, receiver.posts("verification").length], [id, 1]);
    });

    scenario("a callback that hangs holds up no other, nor any request", async (box) => {
      const receiver = await startReceiver(box);
      const silent = await startReceiver(box, receiver.certificate);
      const sink = { callback_hosts: [receiver.address, silent.address], timeout: "10m" };
      const server = await startServer(box, transport, { env: receiver.env, sink });
      receiver.reply = ({ url }) => (url === "/stuck" ? hang() : 200);
      silent.verify = hang;
      const ask = ({ id }) => server.peer.start("events/subscribe", silent.params({ path: `/${id}` }));
      const waiting = series(16).map(ask);
      await silent.got(16, "verification");
      const { code, data } = await server.peer.refusal("events/subscribe", silent.params());
      assert.deepEqual([code, data.limit], [CODES.exhausted, "verification"]);
      for (const path of ["/stuck", "/hook"]) await server.peer.call("events/subscribe", receiver.params({ path }));
      assert.ok(!server.peer.messages.some(({ id }) => id === waiting[0].id));

      await server.publish(...series(20));
      await receiver.got(20, undefined, "/hook");
      assert.deepEqual(sent(await receiver.got(1, undefined, "/stuck")), ["e1"]);
      assert.equal(await server.kite.stop(), 0);
    });
  });
}

topic("which MCP callbacks are called", () => {
  scenario("a host or port that is not listed gets no connection", async (box) => {
    const { receiver, server, refusal } = await start(box);
    const other = await startReceiver(box, receiver.certificate);
    const urls = {
      [`https://${other.address}/`]: CODES.forbidden,
      [`https://${other.address}/${receiver.address}`]: CODES.forbidden,
      [`https://${other.address}#@${receiver.address}/`]: CODES.forbidden,
      [`https://localhost:${receiver.port}/`]: CODES.forbidden,
      [`https://${receiver.address}@${other.address}/`]: CODES.invalid,
      [`https://:password@${receiver.address}/`]: CODES.invalid,
      [`http://${receiver.address}/`]: CODES.invalid,
      [`https://${receiver.address}/${"x".repeat(2048)}`]: CODES.invalid,
      [`https://${receiver.address}/a\u0000b`]: CODES.invalid,
      "": CODES.invalid,
    };
    for (const [url, code] of Object.entries(urls)) {
      assert.equal((await refusal({ delivery: { url } })).code, code, url);
    }
    await server.publish(event("a"));
    assert.deepEqual([other.sockets.length, receiver.sockets.length], [0, 0]);
  });

  scenario("a redirect is not followed, for a challenge or an event", async (box) => {
    const { receiver, server, subscribe, refusal } = await start(box, { callback_hosts: ["127.0.0.1"] });
    const other = await startReceiver(box, receiver.certificate);
    await subscribe();
    receiver.reply = receiver.verify = () => ({ status: 307, headers: { location: `https://${other.address}/` } });
    assert.equal((await refusal({ path: "/moved" })).data.reason, "challenge_failed");
    await server.publish(event("a"));
    await receiver.got(1, "gap");
    assert.equal(other.sockets.length, 0);
  });

  scenario("a failed challenge gives only a category, and nothing is delivered", async (box) => {
    const stranger = await startReceiver(box, await privateCertificate(box, "127.0.0.1"));
    const { receiver, server, subscribe } = await start(box, { callback_hosts: ["127.0.0.1"], timeout: "2s" });
    const reasonOf = async (at) => {
      const error = await server.peer.refusal("events/subscribe", at.params({ path: "/unproven" }));
      assert.equal(error.code, -32027);
      assert.doesNotMatch(JSON.stringify(error), /private/);
      return error.data.reason;
    };
    await subscribe();
    const echo = receiver.verify;
    for (const verify of [
      () => ({ status: 200, body: '{"challenge": "private"}' }),
      () => ({ status: 200, body: '{"private' }),
      () => 200,
      (post) => ({ ...echo(post), status: 500 }),
    ]) {
      receiver.verify = verify;
      assert.equal(await reasonOf(receiver), "challenge_failed");
    }
    receiver.verify = hang;
    assert.equal(await reasonOf(receiver), "timeout");
    assert.equal(await reasonOf(stranger), "tls_error");
    await stranger.down();
    assert.equal(await reasonOf(stranger), "connection_refused");
    await server.publish(...series(2));
    await receiver.got(2);
    assert.deepEqual([receiver.posts(undefined, "/unproven"), stranger.requests], [[], []]);
  });

  scenario("a certificate for another name gets nothing", async (box) => {
    const receiver = await startReceiver(box, await privateCertificate(box, "other.test"));
    const { peer } = await startServer(box, "stdio", { env: receiver.env, sink: receiver.sink });
    assert.equal((await peer.refusal("events/subscribe", receiver.params())).data.reason, "tls_error");
    assert.deepEqual(receiver.requests, []);
  });

  scenario("a secret must be whsec_ and 24 to 64 bytes", async (box) => {
    const { subscribe, refusal } = await start(box);
    const wrong = [undefined, 5, newSecret(23), newSecret(65), newSecret().slice(6), `whsec_${"!".repeat(44)}`];
    for (const secret of wrong) assert.equal((await refusal({ delivery: { secret } })).code, CODES.invalid, secret);
    for (const bytes of [24, 64]) await subscribe({ delivery: { secret: newSecret(bytes) } });
    assert.equal((await refusal({ delivery: { mode: "push" } })).code, CODES.unsupported);
  });

  scenario("it is off without callback_hosts, and over HTTP it needs a token", async (box) => {
    const { server, refusal } = await start(box, { callback_hosts: undefined }, "HTTP");
    const { code, data } = await refusal();
    assert.deepEqual([code, data], [CODES.unsupported, { feature: "deliveryMode", value: "webhook" }]);
    await server.restart({ sink: { token_env: undefined } });
    for (const method of ["events/subscribe", "events/unsubscribe"]) {
      assert.equal((await refusal({}, method)).code, CODES.forbidden);
    }
    for (const [options, pattern] of [
      [{ listen: "127.0.0.1:0", callback_hosts: ["a.test"] }, /needs "token_env"/],
      ...["*.a.test", "https://a.test", "", "a.test:x"].map((host) => [{ callback_hosts: [host] }, /callback_hosts/]),
    ]) {
      writeManifest(box, { sink: mcpSink(options) });
      const { status, stdout, stderr } = await kiteCommand(box, ["validate"]);
      assert.equal(status, 2);
      assert.match(stdout + stderr, pattern);
    }
  });

  scenario("a malformed proxy variable fails the start", async (box) => {
    const sink = mcpSink({ listen: "127.0.0.1:0", token_env: "TOKEN", callback_hosts: ["hooks.test"] });
    box.write("input", "");
    const env = { TOKEN: "a-token-for-clients", HTTPS_PROXY: "ftp://127.0.0.1" };
    const kite = spawnKite(box, undefined, { sink }, { env, args: ["--input", "input"] });
    assert.notEqual(await kite.ended(), 0);
    assert.match(kite.stderr, /HTTPS_PROXY/);
  });

  scenario("a new token ends a subscription and says so, and an unlisted host hears no more", async (box) => {
    const { receiver, server, subscribe } = await start(box, {}, "HTTP");
    const first = await subscribe();
    const env = { MCP_TOKEN: "another-token-for-clients" };
    await server.restart({ env });
    const [farewell] = await receiver.got(1, "terminated");
    assert.equal(verified(farewell, receiver.secret).error.code, CODES.forbidden);
    assert.notEqual((await subscribe()).id, first.id);
    assert.equal(receiver.posts("verification").length, 2);

    assert.ok(await reload(box, server.kite, { sink: { ...server.manifest.sink, callback_hosts: [] } }));
    await server.kite.logged(/no longer listed/);
    await server.publish(event("a"));
    assert.deepEqual([receiver.requests.length, await stored(box)], [3, "0"]);
  });

  scenario("a stored subscription that cannot be read ends, and kite starts", async (box) => {
    const { server, subscribe } = await start(box);
    await subscribe({ arguments: { actor: "ann" } });
    await server.kite.stop();
    await queue.sql(box, `UPDATE state SET value = replace(value, '"actor"', '"other"') WHERE owner = 'record'`);
    await server.start();
    await server.kite.logged(/cannot be read/);
    await until(async () => (await stored(box)) === "0");
  });

  scenario("there are at most 128 subscriptions", async (box) => {
    const { subscribe, refusal } = await start(box);
    await subscribe();
    await Promise.all(series(127).map(({ id }) => subscribe({ arguments: { actor: id } })));
    const { code, data } = await refusal({ arguments: { actor: "more" } });
    assert.deepEqual([code, data], [CODES.exhausted, { limit: "subscriptions", max: 128 }]);
    await subscribe();
  });
});

topic("the life of an MCP callback", () => {
  scenario("a lifetime is always granted, and a lapsed subscription resumes from its cursor", async (box) => {
    const { receiver, server, subscribe } = await start(box);
    for (const [ttlMs, granted] of [
      [undefined, HOUR],
      [2 * HOUR, 2 * HOUR],
      [null, 168 * HOUR],
      [Number.MAX_SAFE_INTEGER, 168 * HOUR],
      [0, 1000],
    ]) {
      const before = Date.now();
      const from = Date.parse((await subscribe({ ttlMs })).refreshBefore) - granted;
      assert.ok(from >= before - 1 && from <= Date.now(), String(ttlMs));
    }
    const { cursor } = await server.peer.poll();
    await server.kite.logged(/has expired/);
    await server.publish(event("a"), event("b"));
    assert.deepEqual([receiver.posts(), await stored(box)], [[], "0"]);
    assert.equal((await subscribe({ cursor })).cursor, cursor);
    assert.deepEqual(sent(await receiver.got(2)), ["a", "b"]);
    await subscribe({ cursor });
    await server.publish(event("c"));
    assert.deepEqual(sent(await receiver.got(3)), ["a", "b", "c"]);
  });

  scenario("a retry keeps its id and is signed anew, and the cursor waits for it", async (box) => {
    const { receiver, server, subscribe } = await start(box);
    const { cursor } = await subscribe();
    receiver.reply = () => ({ status: 503, body: "private" });
    await server.publish(event("a"), event("b"));
    const stamps = () => receiver.posts().map(({ headers }) => headers["webhook-timestamp"]);
    await until(() => stamps().length > 3 && new Set(stamps()).size > 1);
    const refreshed = await subscribe();
    const { lastError, failedSince } = refreshed.deliveryStatus;
    assert.deepEqual([refreshed.cursor, lastError, typeof failedSince], [cursor, "http_5xx", "string"]);
    assert.doesNotMatch(JSON.stringify(refreshed), /private/);
    for (const post of receiver.posts()) assert.equal(verified(post, receiver.secret).data.id, "a");
    assert.equal(new Set(receiver.posts().map(({ headers }) => headers["webhook-id"])).size, 1);
    receiver.reply = () => 200;
    await until(() => sent(receiver.posts()).includes("b"));
  });

  scenario("410 and 413 are final, other refusals are retried, and what is given up is a gap", async (box) => {
    const { receiver, server, subscribe } = await start(box);
    await subscribe();
    receiver.reply = (post) => Number(idOf(post) ?? 200);
    await server.publish(...["410", "413", "500", "400", "200"].map((id) => event(id)));
    await until(() => sent(receiver.posts()).includes("200"));
    assert.equal(
      receiver.requests.map((post) => idOf(post) ?? post.json.type).join(" "),
      "verification 410 413 gap 500 500 500 gap 400 400 400 gap 200",
    );
    const [gap] = receiver.posts("gap");
    assert.deepEqual(verified(gap, receiver.secret), { type: "gap", cursor: receiver.posts()[1].json.cursor });
    assert.match(gap.headers["webhook-id"], /^msg_gap_\w+$/);
    assert.match(JSON.stringify(await queue.show(box, 3)), /did not take it: HTTP 500/);
  });

  scenario("events that are removed while the receiver is away are a gap", async (box) => {
    const { receiver, server, subscribe } = await start(box);
    const { cursor } = await subscribe();
    await receiver.down();
    await server.publish(...series(20));
    await server.forget();
    await receiver.up();
    await server.publish(event("kept"));
    await until(() => sent(receiver.posts()).includes("kept"));
    assert.equal(receiver.requests.at(-2).json.type, "gap");
    assert.equal((await subscribe({ cursor, path: "/late" })).truncated, true);
    assert.deepEqual(sent(await receiver.got(1, undefined, "/late")), ["kept"]);
  });

  scenario("after a new secret, messages are signed with both", async (box) => {
    const { receiver, server, subscribe } = await start(box);
    const secret = newSecret();
    assert.equal((await subscribe()).id, (await subscribe({ delivery: { secret } })).id);
    await server.publish(event("a"));
    const [post] = await receiver.got(1);
    for (const one of [receiver.secret, secret]) verified(post, one);
    assert.throws(() => verified(post, newSecret()));
  });
});
