import assert from "node:assert/strict";
import { spawnKite, startKite } from "./support/kite.mjs";
import * as queue from "./support/queue.mjs";
import { API_KEY, TEAM_ID, startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";

const configToml = (relay, team) =>
  `[server]\nurl = "${relay.url}"\n\n[auth]\napi_key = "${API_KEY}"\nteam_id = "${team}"\n`;

/** Runs kite with only `env` for settings, and gives the `connect` message that the relay got. */
async function helloWith(box, relay, env, manifest = {}) {
  const kite = spawnKite(box, undefined, manifest, { env });
  await kite.logged(/\bsubscribed/);
  await kite.stop();
  return relay.latest.hello;
}

topic("relay settings", () => {
  scenario("the environment fills the connect message", async (box) => {
    const relay = await startRelay(box);
    const hello = await helloWith(box, relay, { ...relay.settings, KITE_CLIENT_ID: "pod-7" });
    const expected = {
      type: "connect",
      version: 1,
      token: API_KEY,
      team_id: TEAM_ID,
      scopes: ["*"],
      client_id: "pod-7",
    };
    assert.deepEqual(hello, expected);
    assert.equal(relay.latest.request.url, "/ws");
  });

  scenario("config.toml is read, and the environment wins over it", async (box) => {
    const relay = await startRelay(box);
    box.write(".config/kite/config.toml", configToml(relay, "from-toml"));
    assert.equal((await helloWith(box, relay, {})).team_id, "from-toml");
    assert.equal((await helloWith(box, relay, { KITE_TEAM_ID: "from-env" })).team_id, "from-env");
  });

  scenario("config.toml follows XDG_CONFIG_HOME", async (box) => {
    const relay = await startRelay(box);
    box.write(".config/kite/config.toml", configToml(relay, "from-home"));
    box.write("xdg/kite/config.toml", configToml(relay, "from-xdg"));
    assert.equal((await helloWith(box, relay, { XDG_CONFIG_HOME: box.path("xdg") })).team_id, "from-xdg");
  });

  scenario(".env is read, and the environment wins over it", async (box) => {
    const relay = await startRelay(box);
    box.write(
      ".env",
      `# local settings\nKITE_WS_URL=${relay.url}\nKITE_API_KEY="${API_KEY}"\nKITE_TEAM_ID=from-file\n`,
    );
    assert.equal((await helloWith(box, relay, {})).team_id, "from-file");
    assert.equal((await helloWith(box, relay, { KITE_TEAM_ID: "from-env" })).team_id, "from-env");
  });

  scenario("a secret may be in the file that its _FILE variable names", async (box) => {
    const relay = await startRelay(box);
    box.write("secret", `${API_KEY}\n`);
    const env = { ...relay.settings, KITE_API_KEY: undefined, KITE_API_KEY_FILE: box.path("secret") };
    assert.equal((await helloWith(box, relay, env)).token, API_KEY);
  });

  scenario("a source's own options win over the settings", async (box) => {
    const [relay, other] = [await startRelay(box), await startRelay(box)];
    const sources = relay.sources({ api_key_env: "OWN_KEY", team_id: "own-team", client_id: "own-id" });
    const hello = await helloWith(
      box,
      relay,
      { ...other.settings, KITE_API_KEY: "other", OWN_KEY: API_KEY },
      { sources },
    );
    assert.deepEqual([hello.token, hello.team_id, hello.client_id], [API_KEY, "own-team", "own-id"]);
    assert.equal(other.sockets.length, 0);
  });

  scenario("the client id starts with the manifest's name and belongs to the queue", async (box) => {
    const relay = await startRelay(box);
    const clientId = async (env) => (await helloWith(box, relay, { ...relay.settings, ...env })).client_id;
    const first = await clientId();
    assert.match(first, /^test.{4,}/);
    assert.equal(await clientId(), first);
    assert.notEqual(await clientId({ KITE_DATA_DIR: box.path("elsewhere") }), first);
  });

  scenario("bad credentials end kite, which names the setting and not its value", async (box) => {
    const relay = await startRelay(box);
    const kite = spawnKite(box, relay, {}, { env: { KITE_API_KEY: "kite_wrong_key" } });
    assert.equal(await kite.ended(), 1);
    assert.match(kite.stderr, /KITE_API_KEY/);
    assert.doesNotMatch(kite.stderr, /kite_wrong_key/);
    assert.equal(relay.connections.length, 1);
  });

  scenario("the key appears in no log or report", async (box) => {
    const relay = await startRelay(box);
    const kite = await startKite(box, relay);
    relay.hangUp();
    await kite.logged(/reconnecting/);
    const stats = await queue.stats(box);
    await kite.stop();
    assert.ok(!`${kite.stderr}${JSON.stringify(stats)}`.includes(API_KEY));
  });

  scenario("an unclosed quote in .env costs only its own line, with a warning", async (box) => {
    const relay = await startRelay(box);
    box.write(".env", `A="oops\nKITE_API_KEY=${API_KEY}\nKITE_TEAM_ID="t"\n`);
    const { token, team_id } = await helloWith(box, relay, { KITE_WS_URL: relay.url });
    assert.deepEqual([token, team_id], [API_KEY, "t"]);
    assert.match(box.programs[0].stderr, /WARN.*\.env:1:/);
  });

  scenario("a ${...} in .env is not expanded, with a warning", async (box) => {
    const relay = await startRelay(box);
    box.write(".env", "B=b\nKITE_TEAM_ID=${B}\n");
    assert.equal((await helloWith(box, relay, { ...relay.settings, KITE_TEAM_ID: undefined })).team_id, "${B}");
    assert.match(box.programs[0].stderr, /WARN.*KITE_TEAM_ID/);
  });

  scenario("lines of .env may end in a lone CR", async (box) => {
    const relay = await startRelay(box);
    box.write(".env", `# local settings\rKITE_API_KEY=${API_KEY}\rKITE_TEAM_ID=t\r`);
    const { token, team_id } = await helloWith(box, relay, { KITE_WS_URL: relay.url });
    assert.deepEqual([token, team_id], [API_KEY, "t"]);
  });

  scenario("misplaced and misspelt keys of config.toml are warned of, without their values", async (box) => {
    const relay = await startRelay(box);
    box.write(".config/kite/config.toml", `api_key = "stray-key"\n[auth]\nteam-id = "t"\nurl = "${relay.url}"\n`);
    await helloWith(box, relay, relay.settings);
    const { stderr } = box.programs[0];
    assert.match(stderr, /config\.toml:1: api_key .*\[auth\]/);
    assert.match(stderr, /config\.toml:3: team-id .*team_id/);
    assert.match(stderr, /config\.toml:4: url .*\[server\]/);
    assert.doesNotMatch(stderr, /stray-key/);
  });

  scenario("a syntax error in config.toml is not blamed on quotes", async (box) => {
    box.write(".config/kite/config.toml", "\n[auth\n");
    const kite = spawnKite(box, await startRelay(box));
    assert.equal(await kite.ended(), 2);
    assert.match(kite.stderr, /config\.toml:2:\d+: .*TOML.*\[section\]/);
  });

  scenario("a user and password in the relay's URL are sent as Basic, and never logged", async (box) => {
    const relay = await startRelay(box);
    await helloWith(box, relay, { ...relay.settings, KITE_WS_URL: `ws://ann:hush%40hush@${relay.address}/ws` });
    assert.equal(relay.latest.request.headers.authorization, `Basic ${btoa("ann:hush@hush")}`);
    assert.doesNotMatch(box.programs[0].stderr, /hush/);
  });
});
