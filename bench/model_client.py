"""Calls the model for each size on stdin, and prints the milliseconds to its first token.

It is run from its text, in a sandbox too, and so imports nothing from here."""

import json
import os
import socket
import sys
import time

FIRST_TOKEN = b"text_delta"
END = b"0\r\n\r\n"


def main() -> None:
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


if __name__ == "__main__":
    main()
