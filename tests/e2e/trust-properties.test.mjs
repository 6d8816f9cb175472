import assert from "node:assert/strict";
import Ajv from "ajv";
import { RandomManifests } from "./support/random-manifests.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { check, reportOf } from "./support/trust.mjs";

const SEED = process.env.KITE_TEST_SEED ?? "1";
const MAX_MANIFESTS = 300;

const otherPlace = (text) => [`${text}/more`, `${text}?to=1`, text.replace("://", "://user:word@"), `${text}0`];
const otherCommand = (text) => [`${text}; true`, `${text} `, `x${text}`, `${text}${" ".repeat(3000)}x`];

/** By the title that the schema gives an option: small edits of its value. */
const EDITS = {
  command: otherCommand,
  program: otherCommand,
  URL: otherPlace,
  path: (text) => [`./${text}`],
  address: (text) => [text.replace(/\d+$/, "7999")],
  "secret's name": (text) => [`${text}_2`, `_${text}`],
};

topic(`properties of kite trust, with the seed ${SEED}`, () => {
  scenario("a manifest has no diff against itself or a copy in another layout", async (box) => {
    const maker = await RandomManifests.open(box, `${SEED}/layout`);
    const fitsSchema = new Ajv().compile(maker.schema);
    for (let round = 0; round < 20; ++round) {
      const manifest = await maker.next();
      assert.ok(fitsSchema(manifest), `kite takes what its schema does not: ${JSON.stringify(manifest)}`);
      for (const copy of [JSON.stringify(manifest), maker.laidOut(manifest)]) {
        const report = reportOf(await check(box, manifest, copy));
        assert.deepEqual(report.changes, [], copy);
        assert.equal(report.baseRevision, report.candidateRevision, copy);
      }
    }
  });

  scenario("no change to a command, URL, address, secret or path passes", async (box) => {
    const maker = await RandomManifests.open(box, `${SEED}/edits`);
    const untried = new Set([...maker.allOptions()].filter(({ title }) => title in EDITS).map(({ label }) => label));
    for (const label of ["exec sink: command", "proxy sink: target", "plugin sink: path", "sign: secret_env"]) {
      assert.ok(untried.has(label), `the schema no longer marks ${label}`);
    }
    const hasUntried = (manifest) => [...maker.optionsIn(manifest)].some(({ label }) => untried.has(label));
    for (let round = 0; round < MAX_MANIFESTS && untried.size > 0; ++round) {
      const manifest = await maker.next(hasUntried);
      const base = JSON.stringify(manifest);
      for (const { holder, key, title, label, default: fallback } of maker.optionsIn(manifest)) {
        if (!untried.has(label)) continue;
        const original = holder[key];
        for (const edited of EDITS[title](original)) {
          holder[key] = edited;
          const run = await check(box, base, maker.laidOut(manifest));
          // An edit that makes the manifest invalid does not pass either, but it proves nothing.
          if (run.status === 2) continue;
          assert.ok(reportOf(run).requiresReview, `${label} became ${edited} in ${base}`);
          untried.delete(label);
        }
        delete holder[key];
        const added = await check(box, manifest, base);
        assert.ok(added.status !== 0 || original === fallback, `${label} was added to make ${base}`);
        holder[key] = original;
      }
    }
    assert.deepEqual([...untried], [], "no valid manifest was made with these; an example in the docs gives one");
  });
});
