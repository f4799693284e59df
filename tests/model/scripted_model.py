"""A stand-in for Anthropic's and OpenAI's APIs that answers from a script.

A script maps a prompt to a list of replies. The server keeps no conversation state: it finds
the latest scripted prompt in the request, and the number of assistant messages since then
selects the reply. A retried request therefore gets the same answer.
"""

from __future__ import annotations

import contextlib
import json
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import chat_api
import messages_api
import responses_api
from replies import INPUT_TOKENS, OUTPUT_TOKENS, History, Json, Reply, adapt, ask, bash, write

__all__ = ["INPUT_TOKENS", "OUTPUT_TOKENS", "Reply", "ScriptedModel", "ask", "bash", "write"]

APIS = {
    "/v1/messages": messages_api,
    "/v1/responses": responses_api,
    "/v1/responses/compact": responses_api,
    "/v1/chat/completions": chat_api,
}


CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


def with_output(value: Any, tokens: int) -> Any:
    """The same answer or event, had its output been that long."""
    if not isinstance(value, dict):
        return value
    return {
        name: tokens
        if name in ("output_tokens", "completion_tokens") and member == OUTPUT_TOKENS
        else with_output(member, tokens)
        for name, member in value.items()
    }


@dataclass
class Request:
    path: str
    headers: dict[str, str]
    body: Json

    @property
    def cap(self) -> int | None:
        return next((self.body[name] for name in CAPS if name in self.body), None)

    @property
    def thinks_out_of_bounds(self) -> bool:
        """By Anthropic's rule."""
        budget = self.body.get("thinking", {}).get("budget_tokens")
        return budget is not None and not 1024 <= budget < self.body["max_tokens"]

    @property
    def is_for_decision(self) -> bool:
        return not self.body.get("tools") and "Paddock's decision engine" in json.dumps(self.body)


class ScriptedModel(ThreadingHTTPServer):
    """Listens on loopback for the length of a `with` block."""

    request_queue_size = 128

    def __init__(self, key: str, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.key = key
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script: dict[str, list[Reply]] = {}
        self.requests: list[Request] = []
        # What the decision engine is told, in order. After these it is told nothing usable.
        self.decisions: list[Reply] = []
        # Statuses with which the next requests fail, in order.
        self.failures: list[int] = []
        # What an answer says that it used, unless its request's cap is lower.
        self.output_tokens = OUTPUT_TOKENS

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

    def decide(self, decision: str, reason: str = "The script says so.") -> None:
        self.decisions.append(Reply(json.dumps({"decision": decision, "reason": reason})))

    def next_decision(self) -> Reply:
        return self.decisions.pop(0) if self.decisions else Reply("The script has no decision.")

    def reply_to(self, history: History) -> Reply:
        answered = 0
        for role, text in reversed(history):
            answered += role == "assistant"
            prompts = [prompt for prompt in self.script if role == "user" and prompt in text]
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

    def read_body(self) -> bytes:
        return self.rfile.read(int(self.headers["Content-Length"]))

    def bearer(self) -> str:
        return self.headers.get("Authorization", "").removeprefix("Bearer ")

    def given_key(self) -> str:
        return self.headers.get("x-api-key", "") if "/messages" in self.path else self.bearer()

    def do_POST(self) -> None:
        body = json.loads(self.read_body())
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.path, headers, body)
        self.server.requests.append(request)
        path = self.path.partition("?")[0]
        api = next((api for end, api in APIS.items() if path.endswith(end)), None)
        key = self.given_key()
        if key != self.server.key:
            # Some providers repeat the key that they refuse.
            self.send_failure(401, "authentication_error", f"invalid x-api-key {key}")
        elif self.server.failures:
            self.send_failure(
                self.server.failures.pop(0), "api_error", f"scripted failure for {key}"
            )
        elif path.endswith("/v1/messages/count_tokens"):
            self.send_json(200, {"input_tokens": INPUT_TOKENS})
        elif request.thinks_out_of_bounds:
            self.send_failure(400, "invalid_request_error", "thinking.budget_tokens is not valid")
        elif not api:
            self.send_failure(404, "not_found_error", f"no route {path}")
        else:
            if request.is_for_decision:
                reply = self.server.next_decision()
            else:
                reply = adapt(self.server.reply_to(api.history(body)), api.tools(body))
            tokens = min(self.server.output_tokens, request.cap or self.server.output_tokens)
            if body.get("stream"):
                events = (with_output(each, tokens) for each in api.stream(reply, body["model"]))
                self.send_stream(events, body, api is chat_api)
            else:
                self.send_json(200, with_output(api.whole(reply, body["model"]), tokens))

    def send_json(self, status: int, value: Json) -> None:
        data = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def send_failure(self, status: int, kind: str, message: str) -> None:
        self.send_json(status, {"type": "error", "error": {"type": kind, "message": message}})

    def send_chunk(self, text: str) -> None:
        data = text.encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def send_stream(self, events: Iterator[Json], body: Json, is_chat: bool) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in events:
            if not is_chat:
                self.send_chunk(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n")
            elif event["choices"] or body.get("stream_options", {}).get("include_usage"):
                self.send_chunk(f"data: {json.dumps(event)}\n\n")
        if is_chat:
            self.send_chunk("data: [DONE]\n\n")
        self.send_chunk("")
