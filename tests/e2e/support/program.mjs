import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { SANITIZER_ENV, wholeLines } from "./sandbox.mjs";
import { until } from "./until.mjs";

/** A test's own sanitizer options add to those of the run, and do not replace them. */
function withSanitizerOptions(env) {
  const merged = { ...env };
  for (const [name, options] of Object.entries(SANITIZER_ENV)) {
    merged[name] = env[name] && env[name] !== options ? `${env[name]}:${options}` : options;
  }
  return merged;
}

/** A child process in a Sandbox, with its output collected. It is killed when the test ends. */
export class Program {
  stdout = "";
  stderr = "";
  /** The exit code or the name of the fatal signal; undefined while it runs. */
  status;
  #drained = false;

  constructor(box, [command, ...args], { env = {} } = {}) {
    this.child = spawn(command, args, { cwd: box.dir, env: withSanitizerOptions({ ...box.env, ...env }) });
    this.pid = this.child.pid;
    this.child.stdin.on("error", () => {}); // It may exit without reading.
    this.child.stdout.setEncoding("utf8").on("data", (text) => (this.stdout += text));
    this.child.stderr.setEncoding("utf8").on("data", (text) => (this.stderr += text));
    this.child.on("exit", (code, signal) => (this.status = code ?? signal));
    this.child.on("close", () => (this.#drained = true));
    this.child.on("error", (error) => {
      this.status = error.code;
      this.stderr += `${error.message}\n`;
    });
    box.programs.push(this);
    box.defer(() => this.kill());
  }

  get lines() {
    return wholeLines(this.stdout);
  }

  /** Waits for `count` lines on stdout, and gives all there are. */
  async printed(count) {
    await until(() => this.lines.length >= count, { what: `${count} lines on stdout` });
    return this.lines;
  }

  /** Waits for `count` lines on stderr that match, and gives all there are. */
  async logged(pattern, count = 1) {
    const matches = () => wholeLines(this.stderr).filter((line) => pattern.test(line));
    await until(() => matches().length >= count || this.#drained, { what: `${count} of ${pattern} on stderr` });
    assert.ok(matches().length >= count, `ended with ${this.status} before it logged ${pattern}`);
    return matches();
  }

  /** Waits for the exit and the end of the output, and gives the status. */
  async ended(options) {
    await until(() => this.#drained, { what: "the program to end", ...options });
    return this.status;
  }

  stop(signal = "SIGTERM") {
    this.child.kill(signal);
    return this.ended();
  }

  /** Does not wait for the end of the output, which an orphaned child may hold open. */
  async kill() {
    this.child.kill("SIGKILL");
    await until(() => this.status !== undefined);
  }
}

export async function runToEnd(box, argv, { stdin = "", deadlineMs, ...options } = {}) {
  const program = new Program(box, argv, options);
  program.child.stdin.end(stdin);
  await program.ended({ deadlineMs });
  return program;
}

/** Runs a program that has to succeed, and gives its stdout. */
export async function outputOf(box, argv, options) {
  const { status, stdout, stderr } = await runToEnd(box, argv, options);
  assert.equal(status, 0, `${argv.join(" ")} ended with ${status}: ${stderr}`);
  return stdout;
}
