"""What the gateway adds to the time before a stream's first token.

Two copies of one client take turns: one calls a stand-in model directly, and one calls it from a
sandbox, with a balance and a budget in force. Each keeps its connection, as the vendors' SDKs do.
"""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import model_client
from programs import inside, paddock
from table import duration, judged, print_row
from timing import medians, size, warm_up_for

ROUNDS = size(1000, 50)
# So that neither side is timed against the other's clearing up.
PAUSE_SECONDS = 0.002
SHORT = "A short model call, to its first token"
# The second is of an agent's size, and shows the cost of parsing.
REQUESTS = {SHORT: 200, "The same with a request of 50 KB": 50_000}


def chunk(*events: dict[str, object]) -> bytes:
    data = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)
    return b"%x\r\n%s\r\n" % (len(data), data.encode())


def answer_calls(connection: socket.socket) -> None:
    head = (
        b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
    )
    first = chunk(
        {"type": "message_start", "message": {"usage": {"input_tokens": 50}}},
        {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "Hi"}},
    )
    last = chunk({"type": "message_delta", "usage": {"output_tokens": 1}})
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with connection, connection.makefile("rb") as requests:
        length = 0
        for line in requests:
            if line.lower().startswith(b"content-length:"):
                length = int(line.split(b":")[1])
            if line == b"\r\n":
                requests.read(length)
                connection.sendall(head + first)
                time.sleep(PAUSE_SECONDS)
                connection.sendall(last + model_client.END)


def be_model(listener: socket.socket) -> None:
    while True:
        threading.Thread(target=answer_calls, args=[listener.accept()[0]], daemon=True).start()


def time_call(client: "subprocess.Popen[str]", length: int) -> float:
    assert client.stdin and client.stdout
    time.sleep(PAUSE_SECONDS)
    print(length, file=client.stdin, flush=True)
    return float(client.stdout.readline())


def compare(name: str, length: int, clients: "list[subprocess.Popen[str]]") -> None:
    ours, direct = medians(ROUNDS, [partial(time_call, each, length) for each in clients])
    aim = judged("Adds under 1 ms", ours - direct < 1) if name == SHORT else ""
    added = f"Adds {duration(ours - direct)}"
    print_row(name, ROUNDS, duration(ours), f"Direct, {duration(direct)}", added, aim)


def main() -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=be_model, args=[listener], daemon=True).start()
    os.environ.update(
        ANTHROPIC_API_KEY="made-up-key",
        ANTHROPIC_BASE_URL=f"http://127.0.0.1:{listener.getsockname()[1]}",
    )
    paddock("config", "set", "allowance.calls", "100000")
    paddock("config", "set", "allowance.tokens", "10000000")
    paddock("credits", "set", "1000")
    paddock("new", "--name", "ws", "--empty", "--budget", "1000")
    client = ["python3", "-c", Path(model_client.__file__).read_text()]
    clients = [
        subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        for argv in (inside("ws", *client), client)
    ]
    for name, length in REQUESTS.items():
        compare(name, length, clients)
    for each in clients:
        each.communicate()
    charged = json.loads(paddock("status", "ws", "--json"))["usage"]["calls"]
    if charged != len(REQUESTS) * (warm_up_for(ROUNDS) + ROUNDS):
        sys.exit(f"only {charged} calls were charged")
