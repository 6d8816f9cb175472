import { EventEmitter } from "node:events";
import fs from "node:fs";

const FLUSH_AT = 1 << 16;

/** What was observed, one JSON object a line, as checker/check.mjs describes. Emits each record's `what`. */
export class Journal extends EventEmitter {
  #file;
  #unwritten = "";
  #began = performance.now();

  constructor(path) {
    super();
    this.#file = fs.openSync(path, "w");
  }

  add(what, fields) {
    this.emit(what);
    this.#unwritten += `${JSON.stringify({ atMs: Math.round(performance.now() - this.#began), what, ...fields })}\n`;
    if (this.#unwritten.length >= FLUSH_AT) this.#flush();
  }

  close() {
    this.#flush();
    fs.closeSync(this.#file);
    this.#file = undefined;
  }

  #flush() {
    if (this.#file !== undefined) fs.writeFileSync(this.#file, this.#unwritten);
    this.#unwritten = "";
  }
}
