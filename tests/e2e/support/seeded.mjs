import { createHash } from "node:crypto";

/** Gives `below(limit)`, which draws whole numbers that depend on the seed alone. */
export function seededRandom(seed) {
  let draws = 0;
  return (limit) => createHash("sha256").update(`${seed}/${draws++}`).digest().readUInt32BE() % limit;
}
