"""A stand-in for Anthropic's Messages API that answers from a script.

A script maps a prompt to a list of replies. The server keeps no conversation state: it finds
the latest scripted prompt in the request, and the number of assistant messages since then
selects the reply. A retried request therefore gets the same answer.
"""

from __future__ import annotations

import contextlib
import json
import re
import threading
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]

INPUT_TOKENS = 100
OUTPUT_TOKENS = 20
HOLD_SECONDS = 120


@dataclass
class Reply:
    """One assistant message: reasoning, then text, then at most one tool call."""

    text: str = ""
    tool: str = ""
    input: Json = field(default_factory=dict)
    thinking: str = ""
    # The stream stalls after the text until this is set.
    hold: threading.Event | None = None


@dataclass
class Request:
    path: str
    headers: dict[str, str]
    body: Json


def bash(command: str, text: str = "") -> Reply:
    return Reply(text, "Bash", {"command": command})


def message_text(message: Json) -> str:
    content = message["content"]
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in content if block["type"] == "text")


def content_blocks(reply: Reply) -> Iterator[tuple[Json, list[Json]]]:
    """Yields each block as it opens, with the deltas that fill it."""
    if reply.thinking:
        yield (
            {"type": "thinking", "thinking": "", "signature": ""},
            [
                {"type": "thinking_delta", "thinking": reply.thinking},
                {"type": "signature_delta", "signature": "scripted"},
            ],
        )
    if reply.text:
        words = re.findall(r"\S+\s*|\s+", reply.text)
        yield {"type": "text", "text": ""}, [{"type": "text_delta", "text": w} for w in words]
    if reply.tool:
        source = json.dumps(reply.input)
        pieces = [source[at : at + 40] for at in range(0, len(source), 40)]
        call = f"toolu_{uuid.uuid4().hex[:24]}"
        yield (
            {"type": "tool_use", "id": call, "name": reply.tool, "input": {}},
            [{"type": "input_json_delta", "partial_json": piece} for piece in pieces],
        )


def envelope(model: str, output_tokens: int) -> Json:
    return {
        "id": f"msg_{uuid.uuid4().hex[:24]}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
        "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": output_tokens},
    }


def stream_events(reply: Reply, model: str) -> Iterator[Json]:
    yield {"type": "message_start", "message": envelope(model, 1)}
    yield {"type": "ping"}
    for index, (block, deltas) in enumerate(content_blocks(reply)):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        if reply.hold and block["type"] == "text":
            reply.hold.wait(HOLD_SECONDS)
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": "tool_use" if reply.tool else "end_turn", "stop_sequence": None},
        "usage": {"output_tokens": OUTPUT_TOKENS},
    }
    yield {"type": "message_stop"}


class ScriptedModel(ThreadingHTTPServer):
    """Listens on loopback for the length of a `with` block."""

    request_queue_size = 128

    def __init__(self, key: str) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.key = key
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script: dict[str, list[Reply]] = {}
        self.requests: list[Request] = []
        # Statuses with which the next requests fail, in order.
        self.failures: list[int] = []

    def __enter__(self) -> ScriptedModel:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        for replies in self.script.values():
            for reply in replies:
                if reply.hold:
                    reply.hold.set()
        self.shutdown()
        self.server_close()

    def reply_to(self, messages: list[Json]) -> Reply:
        answered = 0
        for message in reversed(messages):
            answered += message["role"] == "assistant"
            text = message_text(message) if message["role"] == "user" else ""
            prompts = [prompt for prompt in self.script if prompt in text]
            if prompts:
                replies = self.script[max(prompts, key=text.rindex)]
                return replies[answered] if answered < len(replies) else Reply("Done.")
        return Reply("The script has no reply to that.")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: ScriptedModel

    def log_message(self, *_: Any) -> None:
        pass

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # An interrupted agent hangs up in mid-stream.
            super().handle()

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append(Request(self.path, headers, body))
        path = self.path.partition("?")[0]
        key = headers.get("x-api-key")
        if key != self.server.key:
            # Some providers repeat the key that they refuse.
            self.send_failure(401, "authentication_error", f"invalid x-api-key {key}")
        elif self.server.failures:
            self.send_failure(
                self.server.failures.pop(0), "api_error", f"scripted failure for {key}"
            )
        elif path.endswith("/v1/messages/count_tokens"):
            self.send_json(200, {"input_tokens": INPUT_TOKENS})
        elif not path.endswith("/v1/messages"):
            self.send_failure(404, "not_found_error", f"no route {path}")
        elif body.get("stream"):
            self.send_stream(self.server.reply_to(body["messages"]), body["model"])
        else:
            self.send_whole(self.server.reply_to(body["messages"]), body["model"])

    def send_json(self, status: int, value: Json) -> None:
        data = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def send_failure(self, status: int, kind: str, message: str) -> None:
        self.send_json(status, {"type": "error", "error": {"type": kind, "message": message}})

    def send_whole(self, reply: Reply, model: str) -> None:
        filled = {"text": reply.text, "thinking": reply.thinking, "input": reply.input}
        message = envelope(model, OUTPUT_TOKENS)
        message["stop_reason"] = "tool_use" if reply.tool else "end_turn"
        message["content"] = [
            {name: filled.get(name, value) for name, value in block.items()}
            for block, _ in content_blocks(reply)
        ]
        self.send_json(200, message)

    def send_stream(self, reply: Reply, model: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in stream_events(reply, model):
            data = f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")
