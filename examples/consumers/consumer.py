#!/usr/bin/env python3
"""A consumer for kite's socket sink with "ack": true. Usage: consumer.py SOCKET"""

import json
import signal
import socket
import sys
import time
from typing import Any

RECONNECT_SECONDS = 0.5


def handle(event: dict[str, Any]) -> None:
    """Your work goes here. An event can come twice; its `source` and `id` identify it."""
    print(json.dumps({"id": event["id"], "type": event["type"]}), flush=True)


def consume(path: str) -> None:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(path)
        print("connected", file=sys.stderr)
        with connection.makefile("rb") as lines:
            for line in lines:
                if not line.endswith(b"\n"):
                    return  # Cut by a disconnect. kite sends it again, whole.
                try:
                    envelope = json.loads(line)
                    handle(envelope["event"])
                except Exception as error:
                    # Without an ack, the sink's `timeout` makes this a failed attempt.
                    print(f"not acknowledged: {error!r}", file=sys.stderr)
                else:
                    connection.sendall(b'{"ack":%d}\n' % envelope["seq"])


def main(path: str) -> None:
    # As a container's first process, it would otherwise ignore SIGTERM.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    last_reason = None
    while True:
        try:
            consume(path)
            reason = "disconnected"
            last_reason = None
        except OSError as error:
            reason = str(error)
        if reason != last_reason:
            print(f"waiting for {path}: {reason}", file=sys.stderr)
        last_reason = reason
        time.sleep(RECONNECT_SECONDS)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
