import assert from "node:assert/strict";
import YAML from "yaml";
import { event } from "./support/events.mjs";
import { kiteCommand, writeManifest } from "./support/kite.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { seededRandom } from "./support/seeded.mjs";
import { koraTest, testReport } from "./support/trial.mjs";

const HEAD = `apiVersion: kora/v1
kind: Test
metadata: {name: é😀}
spec:
  input: {inline: ${JSON.stringify(event("e1"))}}
  expected:
    inline:
      enrichment:
`;

/** A test that expects the given YAML, from line 9 on, as its enrichment. */
const holding = (yaml) => `${HEAD}${yaml.replace(/^(?=.)/gm, "        ")}\n`;

/** What kite read as the expected enrichment, for each test in the files. */
async function readByKite(box, ...files) {
  writeManifest(box, {});
  files.forEach((content, index) => box.write(`tests/${1000 + index}.yaml`, content));
  return (await testReport(box)).tests.map(({ checks }) => checks[0].expected);
}

const readByLibrary = (text) => YAML.parse(text, { merge: true, logLevel: "error" }).spec.expected.inline.enrichment;

/** No `?`, which yaml-cpp refuses in plain text inside brackets. */
const WORDS = [
  ...["a", "two words", "é", "😀", "null", "~", "true", "no", "on", "1", "1.0", "0x1F", "1e3", "010", "2025-03-04"],
  ...["", " ", "\n", "\n\n", "\t", "'", '"', "\\", ": ", " #", "- ", "[", "}", ",", "&a", "*a", "!", "|", ">"],
  ...["%", "@", "---", "...", "\x1b", "\u00a0", "\u0085", "\u2028", "https://example.test/a#d", "$.a[0]"],
];

function randomDocument(below) {
  const oneOf = (...items) => items[below(items.length)];
  const some = (most, make) => Array.from({ length: below(most + 1) }, make);
  // yaml-cpp can lose blank lines at the end of text.
  const text = () => some(4, () => oneOf(...WORDS)).join("").replace(/(^|\n)[ \t\n]*\n[ \t]*$/, "$1");
  const made = [];
  const value = (depth) => {
    const kind = below(depth < 3 ? 7 : 4);
    if (kind < 3) return text();
    if (kind === 3) return oneOf(null, true, false, 0, -7, 0.25, 1e21, -1.5e-9, ...made);
    const next = () => value(depth + 1);
    made.push(kind === 4 ? some(4, next) : Object.fromEntries(some(4, () => [text(), next()])));
    return made.at(-1);
  };
  const enrichment = { a: value(0), b: value(0), c: value(1) };
  const yaml = YAML.stringify(koraTest("random", { expected: { inline: { enrichment } } }), {
    collectionStyle: oneOf("any", "any", "flow"),
    defaultStringType: oneOf("PLAIN", "PLAIN", "QUOTE_SINGLE", "QUOTE_DOUBLE", "BLOCK_LITERAL", "BLOCK_FOLDED"),
    defaultKeyType: "PLAIN",
    indent: oneOf(2, 4),
    indentSeq: oneOf(true, false),
    lineWidth: oneOf(0, 40, 80),
    nullStr: oneOf("null", "~"),
  });
  return oneOf(yaml, yaml.replaceAll("\n", "\r\n"));
}

topic("YAML", () => {
  scenario("random documents read as another library reads them", async (box) => {
    const below = seededRandom("yaml");
    const files = Array.from({ length: 300 }, () => randomDocument(below));
    const read = await readByKite(box, ...files);
    assert.equal(read.length, files.length);
    files.forEach((file, index) => assert.deepEqual(read[index], readByLibrary(file), file));
  });

  scenario("so do plain scalars, tags, merge keys and block text", async (box) => {
    const files = [
      "[yes, No, on, True, FALSE, tRue, Null, NULL, ~, nUll, 2025-03-04, 12:30, 1_000, 1.2.3, ., e5, 1e, 0x, 0b1]",
      "[0, 010, +5, -.5, 1., 1.e3, 1E+3, 0x1F, 0o17, 00.5, '1', \"true\", !!str 1, !!str null, !!int '3']",
      "a:\nb: ''\n1: one\ntrue: t\n'<<': quoted",
      "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2, <<: *a}\nc: {x: 3, <<: [*b, {z: 4, w: 4}]}",
      "a:\tb\t# comment\nc: [d,\te]",
      'a: "\\u00e9 \\U0001F600 \\xe9 \\_ \\N \\/ \\0"',
      "a: >-\n  one\n  two\n\n  three\nb: |+\n  kept\n",
    ].map(holding);
    assert.deepEqual(await readByKite(box, ...files), files.map(readByLibrary));
  });

  scenario("numbers keep their digits", async (box) => {
    await readByKite(box, holding("[12345678901234567890123, 0.10]"));
    assert.match((await kiteCommand(box, ["test"])).stdout, /expected +\[12345678901234567890123,0\.10\]/);
  });

  const text = holding("a: |\n  é\n  😀\nb: 'c\n  d'");
  const ENCODINGS = {
    CRLF: (yaml) => yaml.replaceAll("\n", "\r\n"),
    CR: (yaml) => yaml.replaceAll("\n", "\r"),
    "a byte order mark": (yaml) => `\ufeff${yaml}`,
    "UTF-16LE": (yaml) => Buffer.from(`\ufeff${yaml}`, "utf16le"),
    "UTF-16BE": (yaml) => Buffer.from(`\ufeff${yaml}`, "utf16le").swap16(),
    "no last line end": (yaml) => yaml.trimEnd(),
  };
  for (const [name, encode] of Object.entries(ENCODINGS)) {
    scenario(`with ${name}, values and places are the same`, async (box) => {
      assert.deepEqual(await readByKite(box, encode(text)), [{ a: "é\n😀\n", b: "c d" }]);
      box.write("twice.yaml", encode(holding("é: 1\né: 2")));
      assert.match((await kiteCommand(box, ["test", "twice.yaml"])).stderr, /^twice\.yaml:10:9: error: duplicate key "é"/);
    });
  }

  scenario("a file may hold several documents, and empty ones", async (box) => {
    const file = `%YAML 1.2\n---\n${holding("1")}---\n# nothing\n---\n${holding("2")}...\n---\n${holding("3")}---\n`;
    assert.deepEqual(await readByKite(box, file), [1, 2, 3]);
  });

  const bomb = (first, next) =>
    [`k0: &k0 ${first}`, ...Array.from({ length: 30 }, (_, n) => `k${n + 1}: &k${n + 1} ${next(Array(9).fill(`*k${n}`))}`)].join("\n");
  const FAULTS = {
    "an alias bomb": [holding(bomb("[lol]", (aliases) => `[${aliases.join(", ")}]`)), /\d+:\d+: error: .*limit of 4 MiB/],
    "a merge bomb": [holding(bomb("{}", (aliases) => `{<<: [${aliases.join(", ")}]}`)), /\d+:\d+: error: .*limit of 4 MiB/],
    "an alias of itself": [holding("a: &a [*a]"), /9:\d+: error: an alias cannot stand inside/],
    "an unknown alias": [holding("a: *.md"), /9:\d+: error: .*anchor/],
    "a merge of text": [holding("<<: a"), /9:\d+: error: << takes a map/],
    "deep nesting": [holding(`${"[".repeat(5000)}${"]".repeat(5000)}`), /9:\d+: error: .*limit of 100/],
    "a tab": [`${HEAD}\ta: 1\n`, /9:\d+: error: .*not tabs/],
    "a no-break space": [holding("a: 1\nb:\u00a02\nc: 3"), /\d+:\d+: error: .*no-break space/],
    "an open quote": [holding("a: 'b\nc: d\ne: f"), /9:\d+: error: a quote .* never closed/],
    "an open bracket": [holding("a: [b,\n  c\n\n"), /9:\d+: error: this \[ lacks its \]/],
    "a query in brackets": [holding("a: [https://example.test/?b]"), /9:34: error: .*needs quotes/],
    "a tag": [holding("actor: !bot"), /9:\d+: error: .*quote text that starts with !/],
    "a template": [holding("a: {{ b }}"), /9:\d+: error: a key must be text/],
    "Latin-1": [Buffer.from("a: 1\nb: é\n", "latin1"), /2:4: error: the byte 0xE9 is not UTF-8/],
    "a stray comma": ["a\n---\n,\n", /\d+:\d+: error: /],
  };
  scenario("what is wrong, or too large, is refused with its line", async (box) => {
    writeManifest(box, {});
    for (const [name, [content]] of Object.entries(FAULTS)) box.write(`tests/${name}.yaml`, content);
    const { status, stderr } = await kiteCommand(box, ["test"]);
    assert.equal(status, 2);
    for (const [name, [, error]] of Object.entries(FAULTS)) {
      assert.match(stderr, new RegExp(`^tests/${name}\\.yaml:${error.source}`, "m"));
    }
  });
});
