import assert from "node:assert/strict";
import { startHandler } from "./support/handler.mjs";
import { hmac, HOOK_ENV, nowInSeconds, SECRET, TOKEN } from "./support/hooks.mjs";
import { KITE, kiteCommand } from "./support/kite.mjs";
import { outputOf } from "./support/program.mjs";
import {
  assertAnswer,
  assertEvent,
  assertTotal,
  assertUnproven,
  ED,
  edSign,
  FORM,
  form,
  PRIVATE_KEYS,
  PUBLIC_KEYS,
  requestOf,
  SENDERS,
  sourceOf,
  startSources,
  stored,
  WRONG_KEYS,
} from "./support/providers.mjs";
import { scenario, topic } from "./support/scenario.mjs";

const NAMES = Object.keys(SENDERS);
const HOUR = 3600;
const start = (box, name, options, ...rest) => startSources(box, [sourceOf(name, options)], ...rest);
const ask = (intake, method, path, headers = {}) => intake.send(path, "", headers, { method });
const providers = (box, ...args) => outputOf(box, [KITE, "providers", ...args]);
const brief = ({ status, text }) => [status, text];

/** Requests that must not pass for the provider's. */
function forgeriesOf(name) {
  const { path, body, headers, unproven } = requestOf(name);
  const { isToken, isTimed, options } = SENDERS[name];
  const emptied = Object.fromEntries(Object.keys(headers).map((header) => [header, unproven[header] ?? ""]));
  const altered = body.replace(/[a-z](?=[^a-z]*$)/, "Z");
  return [
    requestOf(name, { keys: WRONG_KEYS }).args,
    [path, body, unproven],
    [path, body, emptied],
    ...(isToken ? [] : [[path, altered, headers]]),
    ...(isTimed ? [-HOUR, HOUR].map((off) => requestOf(name, { at: nowInSeconds() + off }).args) : []),
    ...(options?.public_url ? [[`${path}?more=1`, body, headers]] : []),
  ];
}

topic("each built-in provider", () => {
  for (const [name, { is }] of Object.entries(SENDERS)) {
    scenario(`${name}: is proven, named, matched by rules and answered, and stored once`, async (box) => {
      const type = `com.${name}.${is.type}`;
      const filters = {
        keep_only: [
          { hook: name, type, actor: is.actor },
          { hook: "acting", type: `${type}.${is.action}` },
        ],
        drop: [{ type: `${type}.other` }, { actor: "somebody else" }],
      };
      const intake = await startSources(box, [sourceOf(name), sourceOf(name, { name: "acting" })], { filters });
      for (const forgery of forgeriesOf(name)) await assertUnproven(intake, ...forgery);
      await assertTotal(box, 0);

      const request = requestOf(name);
      const { answer, event } = await stored(intake, ...request.args);
      assertEvent(name, event, request);
      assertAnswer(name, answer);
      const again = await intake.send(...request.args);
      assert.equal(again.status, 200);
      if (SENDERS[name].answer?.text) assertAnswer(name, again);
      await assertTotal(box, is.id === null ? 2 : 1);
      await intake.kite.printed(is.id === null ? 2 : 1);
      await stored(intake, ...requestOf(name, { path: `/hooks/${is.action ? "acting" : name}` }).args);
    });
  }

  scenario("its row, pasted into a webhook source, does the same", async (box, t) => {
    const rows = JSON.parse(await providers(box, "--json"));
    assert.deepEqual(Object.keys(rows).sort(), [...NAMES, "webhook"].sort());
    const sources = [];
    for (const name of NAMES) {
      const row = JSON.parse(await providers(box, name, "--json"));
      assert.deepEqual(row, rows[name]);
      // A sender that signs nothing has a token, and a webhook source takes its secret for a signing one.
      const token = row.signature ? {} : { secret_env: undefined, token_env: "HOOK_SECRET" };
      sources.push(sourceOf(name, { type: "webhook", name, ...row, ...token }));
    }
    const intake = await startSources(box, sources);
    for (const name of NAMES) {
      await t.test(name, async () => {
        for (const forgery of forgeriesOf(name)) await assertUnproven(intake, ...forgery);
        const request = requestOf(name);
        const { answer, event } = await stored(intake, ...request.args);
        assertEvent(name, event, request);
        // Discord's answer depends on the request, which a row cannot say.
        if (name !== "discord") assertAnswer(name, answer);
      });
    }
    await assertTotal(box, NAMES.length);
  });

  scenario("a mistyped name is corrected", async (box) => {
    const run = await kiteCommand(box, ["providers", "gitlob"]);
    assert.equal(run.status, 2);
    assert.match(run.stderr, /did you mean gitlab/);
  });
});

topic("handshakes", () => {
  scenario("OPTIONS and HEAD pass without proof, and other methods do not", async (box) => {
    const intake = await start(box, "intercom");
    const path = "/hooks/intercom";
    const { status, headers } = await ask(intake, "OPTIONS", path, { "webhook-request-origin": "sender.example.test" });
    assert.deepEqual(
      [status, headers.allow, headers["webhook-allowed-origin"], headers["webhook-allowed-rate"]],
      [200, "POST", "sender.example.test", "*"],
    );
    assert.deepEqual(brief(await ask(intake, "HEAD", path)), [200, ""]);
    for (const method of ["GET", "DELETE"]) assert.equal((await ask(intake, method, path)).status, 405);
    assert.equal((await ask(intake, "OPTIONS", "/hooks/unknown")).status, 404);
    await assertTotal(box, 0);
  });

  scenario("Meta's challenge is echoed for its verify token, which proves no event", async (box) => {
    const intake = await start(box, "meta", { token_env: "HOOK_TOKEN" });
    const check = (token) => {
      const query = form({ "hub.mode": "subscribe", "hub.verify_token": token, "hub.challenge": "<b>1 2" });
      return ask(intake, "GET", `/hooks/meta?${query}`);
    };
    const answer = await check(TOKEN);
    assert.deepEqual([...brief(answer), answer.headers["content-type"]], [200, "<b>1 2", "text/plain"]);
    for (const wrong of ["wrong", ""]) assert.equal((await check(wrong)).status, 403);
    await assertUnproven(intake, "/hooks/meta", "{}", { authorization: `Bearer ${TOKEN}` });
    await assertTotal(box, 0);
    await stored(intake, ...requestOf("meta").args);
  });

  scenario("Zoom's token is signed with the secret that signed the request, and for nobody else", async (box) => {
    const intake = await start(box, "zoom", { secret_env: ["HOOK_TOKEN", "HOOK_SECRET"] });
    const body = { event: "endpoint.url_validation", payload: { plainToken: "qgg8" }, event_ts: 1 };
    const answer = await intake.post(...requestOf("zoom", { body }).args);
    assert.deepEqual([answer.status, answer.body], [200, { plainToken: "qgg8", encryptedToken: hmac(SECRET, "qgg8") }]);
    await assertUnproven(intake, ...requestOf("zoom", { body, keys: WRONG_KEYS }).args);
    await assertUnproven(intake, "/hooks/zoom", JSON.stringify(body), {});
    await assertTotal(box, 0);
  });

  scenario("Discord's two pings are answered only if they are signed", async (box) => {
    const intake = await start(box, "discord");
    for (const [type, ...expected] of [
      [0, 204, ""],
      [1, 200, '{"type":1}'],
    ]) {
      const answer = await intake.send(...requestOf("discord", { body: { type } }).args);
      assert.deepEqual([...brief(answer), answer.headers["content-type"]], [...expected, "application/json"]);
      await assertUnproven(intake, ...requestOf("discord", { body: { type }, keys: WRONG_KEYS }).args);
    }
    await assertTotal(box, 0);
  });

  scenario("each of Discord's interactions has its own answer, and an event of type 1 is no ping", async (box) => {
    const intake = await start(box, "discord");
    const post = (body) => stored(intake, ...requestOf("discord", { body }).args);
    const ANSWERS = { 2: { type: 5 }, 3: { type: 6 }, 4: { type: 8, data: { choices: [] } }, 5: { type: 5 } };
    for (const [id, expected] of Object.entries(ANSWERS)) {
      const { answer, event } = await post({ id, type: +id, user: { username: "sam" }, data: { custom_id: "ok" } });
      assert.deepEqual([answer.status, JSON.parse(answer.text)], [200, expected]);
      assert.deepEqual([event.id, event.kiteaction, event.kiteactor], [id, "ok", "sam"]);
    }
    const { answer, event } = await post({ type: 1, event: { type: "ENTITLEMENT_CREATE", timestamp: "2026-01-01" } });
    assert.deepEqual([...brief(answer), event.type], [204, "", "com.discord.ENTITLEMENT_CREATE"]);
  });

  scenario("Notion's token goes to a private file, not to the log, and proves nothing yet", async (box) => {
    const intake = await start(box, "notion");
    const token = "secret_tMrlL1qK5vuQAh1b6cZGhFChZTSYJlce98V0pYn7yBl";
    const answer = await intake.send("/hooks/notion", JSON.stringify({ verification_token: token }), {});
    assert.equal(answer.status, 200);
    const [line] = await intake.kite.logged(/verification token is in/);
    const file = line.slice(line.indexOf(box.dir) + box.dir.length);
    assert.deepEqual([box.read(file), box.mode(file)], [`${token}\n`, 0o600]);
    await assertUnproven(intake, ...requestOf("notion", { keys: { secret: token } }).args);
    await assertTotal(box, 0);
    await intake.kite.stop();
    assert.ok(!(intake.kite.stderr + intake.kite.stdout).includes(token));
  });

  scenario("Slack's challenge needs a signature, and its ssl_check does not", async (box) => {
    const intake = await start(box, "slack");
    const body = { type: "url_verification", challenge: "3eZ" };
    assert.deepEqual((await intake.post(...requestOf("slack", { body }).args)).body, { challenge: "3eZ" });
    await assertUnproven(intake, "/hooks/slack", JSON.stringify(body), {});
    assert.deepEqual(brief(await intake.send("/hooks/slack", "ssl_check=1&command=%2Fdeploy", FORM)), [200, ""]);
    await assertUnproven(intake, "/hooks/slack", "ssl_check=0&command=%2Fdeploy", FORM);
    await assertTotal(box, 0);
  });
});

topic("what particular senders do", () => {
  scenario("the summaries of GitLab's and Buildkite's jobs name the outcome and the commit", async (box) => {
    const intake = await startSources(box, [sourceOf("gitlab"), sourceOf("buildkite")]);
    const project = { path_with_namespace: "acme/app" };
    const build = { object_kind: "build", build_name: "test", build_status: "failed", ref: "main", sha: "1a2b" };
    const deployment = { object_kind: "deployment", environment: "live", status: "success", short_sha: "1a2b" };
    const job = { event: "job.finished", pipeline: { slug: "app" }, job: { name: "test", state: "passed" } };
    for (const [name, body, summary] of [
      ["gitlab", { project, ...build }, "acme/app: job test failed on main at 1a2b"],
      ["gitlab", { project, ...deployment }, "acme/app: deployment to live success at 1a2b"],
      ["buildkite", { ...job, build: { number: 7, commit: "1a2b" } }, "app: job test passed in build #7 at 1a2b"],
    ]) {
      assert.equal((await stored(intake, ...requestOf(name, { body }).args)).event.kitesummary, summary);
    }
  });

  scenario("Slack's commands and interactivity get an empty 200, and rules read their fields", async (box) => {
    const keep_only = [
      { actor: "U1", type: "com.slack.*.command", where: { "data.command": "/deploy" } },
      { actor: "U2", type: "com.slack.block_actions.approve", where: { "data.actions[0].value": "yes" } },
    ];
    const intake = await start(box, "slack", {}, { filters: { keep_only } });
    const actions = [{ action_id: "approve", value: "yes" }];
    const payload = JSON.stringify({ type: "block_actions", user: { id: "U2", username: "kim" }, actions });
    for (const [fields, summary] of [
      [{ command: "/deploy", text: "app now", user_id: "U1", user_name: "sam" }, "sam: /deploy app now"],
      [{ payload }, "kim chose approve"],
    ]) {
      const { answer, event } = await stored(intake, ...requestOf("slack", { body: form(fields), headers: FORM }).args);
      assert.deepEqual([...brief(answer), event.kitesummary], [200, "", summary]);
    }
  });

  for (const prefix of ["x-shopify", "shopify"]) {
    scenario(`with ${prefix}- headers, one event under two webhook ids is stored once for each topic`, async (box) => {
      const intake = await start(box, "shopify");
      const post = (id, eventId, name, body = '{"id":1}', secret = SECRET) =>
        intake.send("/hooks/shopify", body, {
          [`${prefix}-hmac-sha256`]: hmac(secret, body, "base64"),
          [`${prefix}-topic`]: name,
          [`${prefix}-webhook-id`]: id,
          [`${prefix}-event-id`]: eventId,
        });
      for (const [status, ...request] of [
        [202, "w1", "e1", "orders/create"],
        [200, "w2", "e1", "orders/create"],
        [202, "w3", "e1", "orders/paid"],
        [202, "w4", "e1", "orders/create", '{"id":1,"name":"other fields"}'],
        [202, "w5", "e2", "orders/create"],
        [401, "w6", "e3", "orders/create", "{}", "wrong"],
      ]) {
        assert.equal((await post(...request)).status, status, request[0]);
      }
      await intake.kite.printed(4);
      assert.deepEqual(
        intake.events.map(({ id, type }) => `${id} ${type.replace("com.shopify.orders.", "")}`),
        ["w1 create", "w3 paid", "w4 create", "w5 create"],
      );
    });
  }

  scenario("a tolerance lets in Linear's late retries, and nothing later", async (box) => {
    const intake = await start(box, "linear", { signature: { tolerance: "8h" } });
    const late = (hours, keys) => requestOf("linear", { at: nowInSeconds() - hours * HOUR, keys }).args;
    for (const hours of [1, 7]) await stored(intake, ...late(hours));
    await assertUnproven(intake, ...late(9));
    await assertUnproven(intake, ...late(1, WRONG_KEYS));
    await assertTotal(box, 2);
  });

  scenario("Standard Webhooks' v1a is verified, and its public key is never a shared secret", async (box) => {
    const raw = Buffer.from(PUBLIC_KEYS.ED_KEY, "hex");
    const WHPK = `whpk_${raw.toString("base64")}`;
    const sources = [
      sourceOf("standard_webhooks", { name: "pair", secret_env: "WHPK" }),
      sourceOf("standard_webhooks", { name: "both", secret_env: ["HOOK_SECRET", "WHPK"] }),
    ];
    const intake = await startSources(box, sources, {}, { WHPK });
    const v1a = (key) => (text) => `v1a,${edSign(key, text, "base64")}`;
    const v1 = (key) => (text) => `v1,${hmac(key, text, "base64")}`;
    for (const hook of ["pair", "both"]) {
      const request = (id, signers, at = nowInSeconds()) => {
        const signature = signers.map((signer) => signer(`${id}.${at}.{}`)).join(" ");
        return [`/hooks/${hook}`, "{}", { "webhook-id": id, "webhook-timestamp": at, "webhook-signature": signature }];
      };
      await stored(intake, ...request("alone", [v1a(ED.privateKey)]));
      await stored(intake, ...request("second", [v1("another"), v1a(ED.privateKey)]));
      await assertUnproven(intake, ...request("stale", [v1a(ED.privateKey)], nowInSeconds() - HOUR));
      const readings = [raw, WHPK, WHPK.slice("whpk_".length), Buffer.from(WHPK, "base64"), ""];
      for (const signer of [v1a(WRONG_KEYS.ed), ...readings.map(v1)]) {
        await assertUnproven(intake, ...request("forged", [signer]));
      }
    }
    await stored(intake, ...requestOf("standard_webhooks", { path: "/hooks/both" }).args);
    await assertTotal(box, 5);
  });

  for (const name of ["gitea", "forgejo"]) {
    scenario(`${name}'s form mode signs the payload, so no other field may come with it`, async (box) => {
      const intake = await start(box, name);
      const request = requestOf(name);
      const { path, body: payload } = request;
      const headers = { ...request.headers, ...FORM };
      await assertUnproven(intake, path, form({ payload, action: "closed" }), headers);
      await assertUnproven(intake, path, form({ payload: payload.replace("sam", "kim") }), headers);
      const { event } = await stored(intake, path, form({ payload }), headers);
      assertEvent(name, event, request);
      assert.deepEqual(event.data, JSON.parse(payload));
    });
  }

  for (const name of ["sendgrid", "hubspot"]) {
    scenario(`each item of ${name}'s array is an event, and is known again in another batch`, async (box) => {
      const intake = await start(box, name);
      const itemOf = (id) => JSON.parse(requestOf(name, { id }).body)[0];
      for (const ids of ["12", "23"]) {
        assertAnswer(name, await intake.send(...requestOf(name, { body: [...ids].map(itemOf) }).args));
      }
      await intake.kite.printed(3);
      assert.deepEqual(
        intake.events.map(({ data }) => data),
        [..."123"].map(itemOf),
      );
      await assertTotal(box, 3);
    });
  }
});

topic("kite send, for every provider", () => {
  const send = (box, args, env = PRIVATE_KEYS) =>
    kiteCommand(box, ["send", "--manifest", "kite.json", ...args], { env: { ...HOOK_ENV, ...env } });

  scenario("every row has samples, and each arrives with a type and a summary of its own", async (box) => {
    const rows = (await providers(box)).trimEnd().split("\n").slice(1);
    const samples = Object.fromEntries(rows.map((row) => row.split(/ {2,}/)).map(([name, , all]) => [name, all]));
    assert.deepEqual(Object.keys(samples).sort(), [...NAMES, "webhook"].sort());
    const sources = NAMES.map((name) => sourceOf(name));
    const intake = await startSources(box, sources);
    let count = 0;
    for (const name of NAMES) {
      assert.ok(samples[name], `${name} has no sample`);
      for (const sample of samples[name].split(", ")) {
        const run = await send(box, ["--url", intake.url, "--source", name, "--event", sample]);
        assert.equal(run.status, 0, `${name} ${sample}: ${run.stderr}`);
        await intake.kite.printed(++count);
        const { type, kiteaction, kitehook, kitesummary } = intake.events[count - 1];
        const ending = sample.replace(/^jira:/, "").replace(/[:/]/, ".");
        assert.equal(kitehook, name);
        assert.ok(type === `com.${name}.${ending}` || kiteaction === sample, `${name} ${sample} became ${type}`);
        if (!/shopify|standard_webhooks/.test(name)) assert.ok(!kitesummary.startsWith(`${name} `), kitesummary);
      }
    }
  });

  scenario("a public key cannot sign, and the error says what can", async (box) => {
    const intake = await startSources(box, [sourceOf("discord"), sourceOf("sendgrid")]);
    for (const name of ["discord", "sendgrid"]) {
      const run = await send(box, ["--url", intake.url, "--source", name], PUBLIC_KEYS);
      assert.notEqual(run.status, 0);
      assert.match(run.stderr, /private key/);
    }
    await assertTotal(box, 0);
  });

  scenario("a URL's own path is a prefix, unless it is --exact", async (box) => {
    const handler = await startHandler(box);
    box.write("kite.json", JSON.stringify({ name: "test", sources: [sourceOf("typeform")] }));
    for (const flags of [[], ["--exact"]]) {
      const run = await send(box, ["--url", `http://${handler.address}/api/in?a=1`, ...flags]);
      assert.equal(run.status, 0, run.stderr);
    }
    const [prefixed, { url, headers, body }] = handler.requests;
    assert.deepEqual([prefixed.url, url], ["/api/in/hooks/typeform?a=1", "/api/in?a=1"]);
    assert.equal(headers["typeform-signature"], `sha256=${hmac(SECRET, body, "base64")}`);
  });
});
