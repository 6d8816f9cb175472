import assert from "node:assert/strict";
import fs from "node:fs";
import { Program, outputOf } from "../e2e/support/program.mjs";
import { withMounts } from "../e2e/support/system.mjs";
import { DISK } from "./manifests.mjs";

const ROOMY_BYTES = 8 * 2 ** 30;
/** Room for what kite writes between measuring the disk and shrinking it. */
const SLACK_BYTES = 24 * 2 ** 20;

/** A plain folder, for a run in which no disk fills. */
export function plainDisk(box) {
  fs.mkdirSync(box.path(DISK));
  return { wrapper: [], path: (name) => box.path(name) };
}

/** A tmpfs in a mount namespace that outlives each kite. Commands see it if they are run through `wrapper`. */
export async function fillableDisk(box) {
  fs.mkdirSync(box.path(DISK));
  const mount = `mount -t tmpfs -o size=${ROOMY_BYTES} tmpfs ${DISK} && echo mounted`;
  const holder = new Program(box, [...withMounts(mount), "cat"]);
  await holder.printed(1);

  const wrapper = ["nsenter", `--target=${holder.pid}`, "--user", "--mount", "--preserve-credentials", "--wd"];
  const path = (name) => `/proc/${holder.pid}/root${box.path(name)}`;
  const resize = (bytes) =>
    outputOf(box, [...wrapper, "mount", "--options-mode=ignore", "-o", `remount,size=${bytes}`, box.path(DISK)]);
  const filler = path(`${DISK}/filler`);
  return {
    wrapper,
    path,
    async fill() {
      const { blocks, bfree, bsize } = fs.statfsSync(path(DISK));
      await resize((blocks - bfree) * bsize + SLACK_BYTES);
      assert.throws(() => fs.writeFileSync(filler, Buffer.alloc(2 * SLACK_BYTES)), { code: "ENOSPC" });
    },
    async free() {
      await resize(ROOMY_BYTES);
      fs.unlinkSync(filler);
    },
  };
}
