"""What the gateway adds to the time before a stream's first token.

Two copies of one client take turns: one calls a stand-in model directly, and one calls it from a
sandbox, with a balance and a budget in force. Each keeps its connection, as the vendors' SDKs do.
"""

import json
import os
import socket
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path

ROUNDS = 1000
WARM_UP = 50
# So that neither side is timed against the other's clearing up.
PAUSE_SECONDS = 0.002
TARGET_MS = 1
# The target is for the first. The second, an agent's size, shows the cost of parsing.
REQUESTS = {"a short request": 200, "a request of 50 KB": 50_000}

FIRST_TOKEN = b"text_delta"
END = b"0\r\n\r\n"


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
                connection.sendall(last + END)


def be_model(listener: socket.socket) -> None:
    while True:
        threading.Thread(target=answer_calls, args=[listener.accept()[0]], daemon=True).start()


def be_client() -> None:
    """Makes a call for each size on stdin, and prints the milliseconds to its first token."""
    host, port = os.environ["ANTHROPIC_BASE_URL"].removeprefix("http://").split(":")
    connection = socket.create_connection((host, int(port)))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for size in sys.stdin:
        messages = [{"role": "user", "content": "word " * 40}] * (int(size) // 200)
        call = {"model": "claude-haiku-4-5", "max_tokens": 100, "stream": True}
        body = json.dumps(call | {"messages": messages})
        request = (
            f"POST /v1/messages HTTP/1.1\r\nHost: {host}\r\nContent-Length: {len(body)}\r\n"
            f"x-api-key: {os.environ['ANTHROPIC_API_KEY']}\r\n\r\n{body}"
        ).encode()
        start = time.perf_counter()
        connection.sendall(request)
        answer = receive_until(connection, FIRST_TOKEN, b"")
        elapsed = time.perf_counter() - start
        receive_until(connection, b"\r\n" + END, answer)
        print(elapsed * 1000, flush=True)


def receive_until(connection: socket.socket, wanted: bytes, answer: bytes) -> bytes:
    while wanted not in answer:
        more = connection.recv(65536)
        answer += more
        if not more or not answer.startswith(b"HTTP/1.1 200"):
            sys.exit(f"the call failed: {answer!r}")
    return answer


def time_call(client: "subprocess.Popen[str]", size: int) -> float:
    assert client.stdin and client.stdout
    time.sleep(PAUSE_SECONDS)
    print(size, file=client.stdin, flush=True)
    return float(client.stdout.readline())


def compare(name: str, size: int, clients: "list[subprocess.Popen[str]]") -> float:
    rounds = [[time_call(each, size) for each in clients] for _ in range(WARM_UP + ROUNDS)]
    ours, direct = (statistics.median(times[side] for times in rounds[WARM_UP:]) for side in (0, 1))
    columns = f"{name:<22} {ours:8.2f} ms   {'direct':<19} {direct:8.2f} ms"
    print(f"{columns}   median of {ROUNDS}  the gateway adds {ours - direct:.2f} ms", flush=True)
    return ours - direct


def paddock(*arguments: str) -> str:
    return subprocess.run(
        ["paddock", *arguments], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def main() -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=be_model, args=[listener], daemon=True).start()
    state = Path.home() / "first_token"
    state.mkdir(mode=0o700)
    (state / "config.ini").write_text("[allowance]\ncalls = 100000\ntokens = 10000000\n")
    os.environ.update(
        PADDOCK_HOME=str(state),
        ANTHROPIC_API_KEY="made-up-key",
        ANTHROPIC_BASE_URL=f"http://127.0.0.1:{listener.getsockname()[1]}",
    )
    client = ["python3", "-c", Path(__file__).read_text(), "client"]
    try:
        paddock("credits", "set", "1000")
        paddock("new", "--name", "ws", "--empty", "--budget", "1000")
        clients = [
            subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            for argv in (["paddock", "exec", "ws", "--", *client], client)
        ]
        added = [compare(name, size, clients) for name, size in REQUESTS.items()]
        for each in clients:
            each.communicate()
        charged = json.loads(paddock("status", "ws", "--json"))["usage"]["calls"]
    finally:
        paddock("engine", "stop")
    if charged != len(REQUESTS) * (WARM_UP + ROUNDS):
        sys.exit(f"only {charged} calls were charged")
    if added[0] >= TARGET_MS:
        sys.exit(f"the gateway should add less than {TARGET_MS} ms")


if __name__ == "__main__":
    be_client() if sys.argv[1:] == ["client"] else main()
