import assert from "node:assert/strict";
import { event, idsOf, textOf } from "./support/events.mjs";
import { kiteCommand, startKite } from "./support/kite.mjs";
import { startRelay } from "./support/relay.mjs";
import { wholeLines } from "./support/sandbox.mjs";
import { scenario, topic } from "./support/scenario.mjs";

topic("the command line", () => {
  scenario("--version prints the name and a version", async (box) => {
    const { status, stdout } = await kiteCommand(box, ["--version"]);
    assert.equal(status, 0);
    assert.match(stdout, /^kite \d+\.\d+\.\d+/);
  });

  for (const [command, words] of [
    [[], ["run", "queue"]],
    [["run"], ["--manifest", "--queue", "--input"]],
    [["queue"], ["list", "show", "stats"]],
    [
      ["queue", "list"],
      ["--status", "--source", "--importance", "--since", "--limit", "--json"],
    ],
  ]) {
    scenario(`${["kite", ...command].join(" ")} --help says what it takes`, async (box) => {
      const { status, stdout } = await kiteCommand(box, [...command, "--help"]);
      assert.equal(status, 0);
      assert.deepEqual(
        words.filter((word) => !stdout.includes(word)),
        [],
      );
    });
  }

  for (const args of [["fly"], ["run", "--no-such-flag"], ["queue", "show"], ["queue", "list", "--limit", "many"]]) {
    scenario(`kite ${args.join(" ")} is wrong usage`, async (box) => {
      const { status, stdout, stderr } = await kiteCommand(box, args);
      assert.equal(status, 2);
      assert.equal(stdout, "");
      assert.notEqual(stderr, "");
    });
  }

  scenario("a missing manifest is named", async (box) => {
    const { status, stderr } = await kiteCommand(box, ["run", "--input", "-"]);
    assert.equal(status, 2);
    assert.match(stderr, /kite\.json/);
  });

  scenario("commands of a manifest elsewhere start from the working directory", async (box) => {
    box.write("conf/agent.json", JSON.stringify({ name: "test", sink: { type: "exec", command: "cat > got" } }));
    const args = ["run", "--manifest", "conf/agent.json", "--input", "-"];
    const { status } = await kiteCommand(box, args, { stdin: textOf(event("a")) });
    assert.equal(status, 0);
    assert.deepEqual(idsOf(box.lines("got")), ["a"]);
  });

  scenario("log lines have a time and a level, and stay off stdout", async (box) => {
    const kite = await startKite(box, await startRelay(box));
    await kite.stop();
    assert.equal(kite.stdout, "");
    for (const line of wholeLines(kite.stderr)) assert.match(line, /^\d{4}-\d\d-\d\dT\S+ (INFO|WARN|ERROR) +\S/);
  });
});
