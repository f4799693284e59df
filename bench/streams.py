"""Holds a thousand event streams on `paddock serve` while commands run, and checks that each gets
every event, in order. Prints the most memory that the engine had."""

import json
import os
import re
import resource
import selectors
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from programs import bytes_in, engine_pid, paddock
from table import judged, megabytes, print_row
from timing import size

STREAMS = size(1000, 50)
COMMANDS = size(50, 5)
PATIENCE_SECONDS = 60


@dataclass
class Stream:
    unread: bytes = b""
    ids: list[int] = field(default_factory=list)

    def take(self, data: bytes) -> None:
        whole, _, self.unread = (self.unread + data).rpartition(b"\n\n")
        self.ids += map(int, re.findall(rb"^id: (\d+)\nevent: message\ndata: \{.*\}$", whole, re.M))


def open_stream(port: int, token: str) -> socket.socket:
    connection = socket.create_connection(("127.0.0.1", port), PATIENCE_SECONDS)
    connection.sendall(
        f"GET /v1/workspaces/ws/events?follow=true HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\n"
        f"Authorization: Bearer {token}\r\n\r\n".encode()
    )
    if not (head := connection.recv(1024, socket.MSG_PEEK)).startswith(b"HTTP/1.1 200"):
        sys.exit(f"a stream was refused: {head!r}")
    return connection


def produce() -> int:
    """Returns the number of events that the log then has."""
    for _ in range(COMMANDS):
        paddock("exec", "ws", "--", "seq", "100")
    return len(paddock("events", "ws", "--json").splitlines())


def hold_streams(port: int) -> None:
    token, status = paddock("token", "create").strip(), f"/proc/{engine_pid()}/status"
    before = bytes_in(status, "VmRSS")
    streams = [Stream() for _ in range(STREAMS)]
    selector = selectors.DefaultSelector()
    for stream in streams:
        selector.register(open_stream(port, token), selectors.EVENT_READ, stream)
    heard = time.monotonic()
    with ThreadPoolExecutor() as pool:
        count = pool.submit(produce)
        while not count.done() or any(len(each.ids) < count.result() for each in streams):
            if time.monotonic() > heard + PATIENCE_SECONDS:
                sys.exit("some events never came")
            for key, _ in selector.select(0.1):
                data = os.read(key.fd, 1 << 16)
                if not data:
                    sys.exit("a stream was cut")
                key.data.take(data)
                heard = time.monotonic()
    if any(each.ids != list(range(1, count.result() + 1)) for each in streams):
        sys.exit("a stream has a gap")
    peak = bytes_in(status, "VmHWM")
    work = f"The engine, while {STREAMS:,} event streams each get all of {count.result()} events"
    aim = judged("Under 100 MB", peak < 100e6)
    print_row(work, 1, megabytes(peak), f"Before them, {megabytes(before)}", aim=aim)


def main() -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    serve = ["paddock", "serve", "--json", "--port", "0"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            assert server.stdout
            port = json.loads(server.stdout.readline())["port"]
            paddock("new", "--name", "ws", "--empty")
            hold_streams(port)
        finally:
            paddock("engine", "stop")
