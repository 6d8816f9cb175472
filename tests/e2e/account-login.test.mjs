import assert from "node:assert/strict";
import fs from "node:fs";
import { DEVICE_CODE, startAccountRelay, startLoginServer } from "./support/account.mjs";
import { KITE, kiteCommand } from "./support/kite.mjs";
import { Program } from "./support/program.mjs";
import { API_KEY, TEAM_ID } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";

const CONFIG = ".config/kite/config.toml";
const OLD = '[auth]\napi_key = "old"\n';
const APPROVED = [200, { api_key: API_KEY, team_id: TEAM_ID }];
const PENDING = [400, { error: "authorization_pending" }];

const login = (box, server, args = [], options = {}) =>
  kiteCommand(box, ["login", "--server", server.url, ...args], options);

topic("kite login", () => {
  scenario("slow_down adds five seconds to the interval", async (box) => {
    const server = await startLoginServer(box, [[400, { error: "slow_down" }], APPROVED]);
    assert.equal((await login(box, server)).status, 0);
    const [, first, second] = server.requests;
    assert.ok(second.at - first.at > 5500);
  });

  scenario("saves a key that the next command uses, and never prints it", async (box) => {
    const relay = await startAccountRelay(box, { "keys.list": { keys: [] } });
    const grant = { ws_url: relay.url, verification_url: "https://example.test/device\x1b[2J" };
    const server = await startLoginServer(box, [PENDING, APPROVED], grant);
    const { status, stdout, stderr } = await login(box, server);
    assert.equal(status, 0);
    assert.match(stdout, /https:\/\/example\.test\/device.* WXYZ-1234/);
    for (const hidden of [API_KEY, DEVICE_CODE, "\x1b"]) assert.ok(!(stdout + stderr).includes(hidden));
    const poll = ["/api/auth/device-token", { device_code: DEVICE_CODE }];
    assert.deepEqual(
      server.requests.map(({ path, body }) => [path, body]),
      [["/api/auth/device-code", {}], poll, poll],
    );
    assert.deepEqual([box.mode(".config/kite"), box.mode(CONFIG)], [0o700, 0o600]);
    assert.equal((await kiteCommand(box, ["keys", "list"])).status, 0);
    assert.equal(relay.latest.hello.team_id, TEAM_ID);
  });

  scenario("keeps the file's other keys, and narrows its mode", async (box) => {
    box.write(CONFIG, `theme = "dark"\n${OLD}note = "mine"\n[other]\nsize = 3\n`, 0o666);
    const server = await startLoginServer(box, [APPROVED]);
    assert.equal((await login(box, { url: `${server.url}/base/` })).status, 0);
    const saved = box.read(CONFIG);
    const url = `url = "ws://${server.address}/base/ws"`;
    for (const line of ['theme = "dark"', 'note = "mine"', "size = 3", `api_key = "${API_KEY}"`, url]) {
      assert.ok(saved.split("\n").includes(line), `${line} in ${saved}`);
    }
    assert.deepEqual([box.mode(".config/kite"), box.mode(CONFIG)], [0o700, 0o600]);
    assert.deepEqual(fs.readdirSync(box.path(".config/kite")), ["config.toml"]);
  });

  scenario("writes through a symbolic link", async (box) => {
    box.write("dotfiles/kite.toml", OLD);
    fs.mkdirSync(box.path(".config/kite"), { recursive: true });
    fs.symlinkSync(box.path("dotfiles/kite.toml"), box.path(CONFIG));
    assert.equal((await login(box, await startLoginServer(box, [APPROVED]))).status, 0);
    assert.ok(box.read("dotfiles/kite.toml").includes(API_KEY));
  });

  scenario("says which variables override what it saved", async (box) => {
    const env = { KITE_API_KEY: "another", KITE_WS_URL: "ws://127.0.0.1:1/ws" };
    const { stdout, stderr } = await login(box, await startLoginServer(box, [APPROVED]), ["--json"], { env });
    assert.deepEqual(JSON.parse(stdout).overridden_by, ["KITE_API_KEY", "KITE_WS_URL"]);
    assert.match(stderr, /WXYZ-1234[^]*KITE_API_KEY .*overrides[^]*KITE_WS_URL .*overrides/);
  });

  scenario("polls on through a server's bad moment", async (box) => {
    assert.equal((await login(box, await startLoginServer(box, [[503, {}], [0], APPROVED]))).status, 0);
  });

  for (const [name, poll, grant, reason] of [
    ["a denial", [403, { error: "access_denied" }], {}, /denied/],
    ["expired_token", [400, { error: "expired_token" }], {}, /expired/],
    ["the end of expires_in", PENDING, { expires_in: 2 }, /expired/],
    ["an unknown error", [400, { error: `no such ${DEVICE_CODE}` }], {}, /HTTP 400: no such \*\*\*/],
    ["an approval without a key", [200, { team_id: TEAM_ID }], {}, /no "api_key"/],
    ["a grant without a code", APPROVED, { user_code: null }, /no "user_code"/],
    ["an oversized grant", APPROVED, { padding: "x".repeat(70_000) }, /64 KiB/],
    ["a ws_url that is none", APPROVED, { ws_url: "ftp://127.0.0.1" }, /ws_url/],
  ]) {
    scenario(`${name} fails, and leaves the file alone`, async (box) => {
      box.write(CONFIG, OLD);
      const { status, stderr } = await login(box, await startLoginServer(box, [poll], grant));
      assert.equal(status, 1);
      assert.match(stderr, reason);
      assert.equal(box.read(CONFIG), OLD);
    });
  }

  scenario("Ctrl-C saves nothing", async (box) => {
    const server = await startLoginServer(box, [PENDING]);
    const kite = new Program(box, [KITE, "login", "--server", server.url]);
    await kite.printed(1);
    assert.equal(await kite.stop("SIGINT"), 1);
    assert.match(kite.stderr, /cancelled/);
    assert.ok(!box.exists(CONFIG));
  });

  for (const text of ["[auth\n", "auth = 1\n"]) {
    scenario(`a file that says ${text.trim()} is refused before a key is asked for`, async (box) => {
      box.write(CONFIG, text);
      const server = await startLoginServer(box, [APPROVED]);
      const { status, stderr } = await login(box, server);
      assert.equal(status, 2);
      assert.match(stderr, /config\.toml:1/);
      assert.deepEqual(server.requests, []);
    });
  }

  scenario("a server that is down is named", async (box) => {
    const server = await startLoginServer(box, []);
    await server.down();
    const { status, stderr } = await login(box, server);
    assert.equal(status, 1);
    assert.ok(stderr.includes(`cannot log in at ${server.url}`));
  });
});
