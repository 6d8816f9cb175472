import { createHash } from "node:crypto";

/** Xorshift32. Each `use` of one seed is a sequence of its own, so that one cannot disturb another. */
export class Random {
  #state;

  constructor(seed, use) {
    this.#state = createHash("sha256").update(`${seed} ${use}`).digest().readUInt32LE() || 1;
  }

  /** From 0 up to, but without, 1. */
  fraction() {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return (this.#state >>> 0) / 2 ** 32;
  }

  between(lowest, highest) {
    return lowest + Math.floor(this.fraction() * (highest - lowest + 1));
  }

  chance(probability) {
    return this.fraction() < probability;
  }

  pick(list) {
    return list[this.between(0, list.length - 1)];
  }

  shuffled(list) {
    const left = [...list];
    return list.map(() => left.splice(this.between(0, left.length - 1), 1)[0]);
  }
}
