import fs from "node:fs";

const SECTOR_BYTES = 512;

// A survival says how many of the `count` unsynced changes to one place reached the disk, oldest first.
// The place is `{file, sector}`; without a sector it is the file's size or its entry in the folder.
export const NOTHING = () => 0;
export const EVERYTHING = (count) => count;

/** Each place is up to date, but for one in `odds`, which is as it was at some earlier time. */
export function torn(below, odds) {
  return (count) => (below(odds) === 0 ? below(count) : count);
}

/** "db", "wal" or "journal". */
export function roleOf(file) {
  return /-(wal|journal)$/.exec(file)?.[1] ?? "db";
}

/** What is on the disk of one file, and the changes that are only in the cache. */
class Contents {
  #unsynced = [];

  constructor(file, bytes) {
    Object.assign(this, { role: roleOf(file), buffer: bytes, size: bytes.length });
  }

  get bytes() {
    return this.buffer.subarray(0, this.size);
  }

  write(offset, bytes) {
    this.#unsynced.push({ offset, bytes });
  }

  truncate(size) {
    this.#unsynced.push({ size });
  }

  /** What does not survive is gone for good: after a failed sync, Linux takes those pages for clean. */
  flush(survival) {
    const unsynced = this.#unsynced.splice(0);
    const changes = survival === EVERYTHING ? unsynced : this.#survivors(unsynced.flatMap(bySector), survival);
    for (const { offset, bytes, size } of changes) {
      this.#resize(size ?? Math.max(this.size, offset + bytes.length));
      bytes?.copy(this.buffer, offset);
    }
  }

  #survivors(changes, survival) {
    const left = new Map();
    for (const { sector } of changes) left.set(sector, (left.get(sector) ?? 0) + 1);
    for (const [sector, count] of left) left.set(sector, survival(count, { file: this.role, sector }));
    return changes.filter(({ sector }) => left.set(sector, left.get(sector) - 1).get(sector) >= 0);
  }

  #resize(size) {
    if (size > this.buffer.length) this.buffer = Buffer.concat([this.bytes], 2 * size);
    if (size < this.size) this.buffer.fill(0, size, this.size);
    this.size = size;
  }
}

function bySector(change) {
  if (!change.bytes) return [change];
  const pieces = [];
  for (let { offset, bytes } = change; bytes.length > 0; ) {
    const length = Math.min(bytes.length, SECTOR_BYTES - (offset % SECTOR_BYTES));
    pieces.push({ sector: Math.floor(offset / SECTOR_BYTES), offset, bytes: bytes.subarray(0, length) });
    [offset, bytes] = [offset + length, bytes.subarray(length)];
  }
  return pieces;
}

/**
 * What a power cut would leave of the files in one folder. A write or truncation is safe once its file is synced,
 * and a creation or removal once the folder is. A sector is written whole or not at all, in any order.
 */
export class Platter {
  /** For each path, the Contents that it has named since the folder's last sync. Null is no file. */
  #entries = new Map();

  /** Gives the Contents. A file that is not empty when first seen is taken to be on the disk. */
  open(file) {
    if (!this.#entries.has(file)) {
      const bytes = fs.readFileSync(file);
      this.#entries.set(file, [bytes.length > 0 ? new Contents(file, bytes) : null]);
    }
    const versions = this.#entries.get(file);
    if (!versions.at(-1)) versions.push(new Contents(file, Buffer.alloc(0)));
    return versions.at(-1);
  }

  remove(file) {
    this.#entries.get(file)?.push(null);
  }

  syncFolder() {
    for (const versions of this.#entries.values()) versions.splice(0, versions.length - 1);
  }

  /** Replaces the real files with what survives. No process may have them open. */
  losePower(survival) {
    for (const [file, versions] of this.#entries) {
      const contents = versions[versions.length > 1 ? survival(versions.length - 1, { file: roleOf(file) }) : 0];
      contents?.flush(survival);
      fs.rmSync(file, { force: true });
      if (contents) fs.writeFileSync(file, contents.bytes, { mode: 0o600 });
      this.#entries.set(file, [contents]);
      // The log's index is never synced.
      const index = `${file}-shm`;
      if (fs.existsSync(index)) fs.writeFileSync(index, Buffer.alloc(fs.statSync(index).size, "rubbish"));
    }
  }
}
