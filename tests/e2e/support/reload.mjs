import fs from "node:fs";

const ENDED = /reloaded the manifest|reload is refused/;

/** Replaces the manifest by a rename, as an editor or a ConfigMap does, and sends the signal. */
export function askToReload(box, kite, manifest) {
  box.write("next.json", typeof manifest === "string" ? manifest : JSON.stringify({ name: "test", ...manifest }));
  fs.renameSync(box.path("next.json"), box.path("kite.json"));
  kite.child.kill("SIGHUP");
}

/** Gives whether the manifest was taken. */
export async function reload(box, kite, manifest) {
  const earlier = (await kite.logged(ENDED, 0)).length;
  askToReload(box, kite, manifest);
  return (await kite.logged(ENDED, earlier + 1)).at(-1).includes("reloaded");
}
