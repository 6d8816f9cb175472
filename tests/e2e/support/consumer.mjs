import { once } from "node:events";
import net from "node:net";
import { Program } from "./program.mjs";
import { until } from "./until.mjs";

export const SOCKET = "events.sock";

export function socketSink(options) {
  return { type: "socket", path: SOCKET, ...options };
}

/** A client of the socket sink that collects lines. */
class Consumer {
  lines = [];
  #partial = "";

  constructor(socket) {
    this.socket = socket;
    socket.setEncoding("utf8").on("data", (text) => {
      const pieces = text.split("\n");
      pieces[0] = this.#partial + pieces[0];
      this.#partial = pieces.pop();
      this.lines.push(...pieces);
    });
  }

  /** Waits for `count` lines, and gives all there are. */
  async received(count) {
    await until(() => this.lines.length >= count, { what: `${count} lines on the socket` });
    return this.lines;
  }

  get messages() {
    return this.lines.map((line) => JSON.parse(line));
  }

  ack(...envelopes) {
    for (const { seq } of envelopes) this.socket.write(`{"ack":${seq}}\n`);
  }

  leave() {
    this.socket.destroy();
  }
}

export async function connectConsumer(box, name = SOCKET) {
  const socket = net.connect(box.path(name));
  box.defer(() => socket.destroy());
  await once(socket, "connect");
  return new Consumer(socket.on("error", () => {}));
}

// Node reads ahead, so it cannot leave bytes in the kernel's buffer.
const READ_EXACTLY = `
import socket, sys
connection = socket.socket(socket.AF_UNIX)
connection.connect(sys.argv[1])
left = int(sys.argv[2])
while left:
    left -= len(connection.recv(left))
connection.recv(1, socket.MSG_PEEK)
print("stalled", flush=True)
sys.stdin.read()
`;

/** A consumer that reads exactly `bytes`, sees that more is there, and stalls until it is killed. */
export async function connectStallingConsumer(box, bytes) {
  const consumer = new Program(box, ["python3", "-c", READ_EXACTLY, SOCKET, String(bytes)], { env: process.env });
  await consumer.printed(1);
  return consumer;
}
