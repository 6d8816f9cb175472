import { once } from "node:events";

/** A TCP server on loopback that can go down and come back on the same port. */
export class Listener {
  /** Every TCP connection accepted so far. */
  sockets = [];

  constructor(box, server, { host = "127.0.0.1", port = 0 } = {}) {
    Object.assign(this, { server, host, port });
    server.on("connection", (socket) => this.sockets.push(socket.on("error", () => {})));
    box.defer(() => this.down());
  }

  async up() {
    await once(this.server.listen(this.port, this.host), "listening");
    this.port = this.server.address().port;
    return this;
  }

  async down() {
    const closed = new Promise((resolve) => this.server.close(resolve));
    this.hangUp();
    await closed;
  }

  hangUp() {
    for (const socket of this.sockets) socket.destroy();
  }

  get address() {
    return `${this.host.includes(":") ? `[${this.host}]` : this.host}:${this.port}`;
  }
}
