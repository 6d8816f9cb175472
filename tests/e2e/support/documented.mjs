import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { kiteCommand } from "./kite.mjs";

export const ROOT = fileURLToPath(new URL("../../../", import.meta.url));

function filesUnder(name) {
  if (!fs.statSync(path.join(ROOT, name)).isDirectory()) return [name];
  return fs.readdirSync(path.join(ROOT, name)).flatMap((child) => filesUnder(`${name}/${child}`));
}

/** Each outermost JSON object, be it a file, a block of a page or a shell's argument. kite allows comments. */
function objectsIn(text) {
  const found = [];
  const opening = /\{\s*(?:\/\/.*\s*)*"/g;
  for (let start; (start = opening.exec(text)); ) {
    let [depth, json] = [0, ""];
    for (const token of text.slice(start.index).matchAll(/"(?:[^"\\\n]|\\.)*"|\/\/.*|[^]/g)) {
      if (!token[0].startsWith("//")) json += token[0];
      depth += { "{": 1, "}": -1 }[token[0]] ?? 0;
      if (depth > 0) continue;
      opening.lastIndex = start.index + token.index;
      break;
    }
    const line = text.slice(0, start.index).split("\n").length;
    try {
      found.push({ line, value: JSON.parse(json) });
    } catch {
      if (/^\{\s*"name".*"sinks?"\s*:/s.test(json)) found.push({ line, value: { sink: "not JSON" } });
    }
  }
  return found;
}

/** Pages also show parts of a manifest, which are completed here. Gives nothing for any other object. */
function asManifest(value, schema) {
  const isOneOf = (kind) => schema.definitions[kind].properties.type.anyOf.some((tag) => tag.const === value.type);
  const whole = { name: "docs", sink: { type: "stdout" } };
  if (value.type && isOneOf("sink") && !(isOneOf("source") && value.url)) return { ...whole, sink: value };
  if (value.type && isOneOf("source")) return { ...whole, sources: [value] };
  // What `kite explain` prints has `sinks` too, and an envelope has `enrichment`.
  if ("outcome" in value || "importance" in value) return undefined;
  const sections = Object.keys(value).filter((key) => key !== "name" && key !== "$schema" && key in schema.properties);
  const isFragment = sections.length > 0 && Object.keys(value).every((key) => key in schema.properties);
  if (value.sink || Array.isArray(value.sinks)) return { name: "docs", ...value };
  return isFragment ? { ...whole, ...value } : undefined;
}

function yamlBeside(file) {
  const folder = path.join(ROOT, path.dirname(file));
  const names = fs.readdirSync(folder).filter((name) => /\.ya?ml$/.test(name));
  return names.map((name) => fs.readFileSync(path.join(folder, name), "utf8"));
}

/** Every manifest that the project shows or ships, with the YAML blocks of its page or the YAML files beside it. */
export function documentedManifests(schema) {
  return ["README.md", "kite.example.json", "docs", "examples", "packaging"].flatMap(filesUnder).flatMap((file) => {
    const text = fs.readFileSync(path.join(ROOT, file), "utf8");
    const blocks = file.endsWith(".json")
      ? yamlBeside(file)
      : [...text.matchAll(/^```ya?ml\n(.*?)^```/gms)].map((block) => block[1]);
    return objectsIn(text)
      .map(({ line, value }) => ({ place: `${file}:${line}`, manifest: asManifest(value, schema), blocks }))
      .filter(({ manifest }) => manifest);
  });
}

/** Runs `kite validate`. A YAML file that the manifest names is one of `examples`, or else a block of its page. */
export async function validateDocumented(box, { manifest, blocks }) {
  if (!box.exists("examples")) fs.cpSync(path.join(ROOT, "examples"), box.path("examples"), { recursive: true });
  const text = JSON.stringify(manifest);
  box.write("kite.json", text);
  const missing = [...text.matchAll(/"([\w.][\w./-]*\.ya?ml)"/g)]
    .map((match) => match[1])
    .filter((name) => !name.includes("..") && !fs.existsSync(path.join(ROOT, name)));
  let run;
  for (const block of missing.length > 0 && blocks.length > 0 ? blocks : [""]) {
    for (const name of missing) box.write(name, block);
    run = await kiteCommand(box, ["validate"]);
    if (run.status === 0) break;
  }
  return run;
}
