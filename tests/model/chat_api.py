"""OpenAI's Chat Completions API."""

from __future__ import annotations

import uuid
from collections.abc import Iterator

from replies import INPUT_TOKENS, OUTPUT_TOKENS, History, Json, Reply, text_of

USAGE = {
    "prompt_tokens": INPUT_TOKENS,
    "completion_tokens": OUTPUT_TOKENS,
    "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
}


def history(body: Json) -> History:
    return [(message["role"], text_of(message.get("content"))) for message in body["messages"]]


def tools(body: Json) -> dict[str, Json]:
    return {tool["function"]["name"]: tool for tool in body.get("tools", [])}


def call(reply: Reply, arguments: str) -> Json:
    function = {"name": reply.tool, "arguments": arguments}
    return {"id": f"call_{uuid.uuid4().hex[:24]}", "type": "function", "function": function}


def deltas(reply: Reply) -> Iterator[Json]:
    yield {"role": "assistant"}
    if reply.thinking:
        yield {"reasoning_content": reply.thinking}
    if reply.text:
        yield from ({"content": word} for word in reply.words())
        reply.stall()
    for index, each in enumerate(reply.calls()):
        yield {"tool_calls": [call(each, "") | {"index": index}]}
        for piece in each.arguments():
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def envelope(kind: str, model: str) -> Json:
    return {"id": f"chatcmpl-{uuid.uuid4().hex[:24]}", "object": kind, "created": 1, "model": model}


def ending(reply: Reply) -> Json:
    reason = "tool_calls" if reply.tool else "stop"
    return {"index": 0, "finish_reason": "length" if reply.truncated else reason}


def stream(reply: Reply, model: str) -> Iterator[Json]:
    """The last chunk is only for a request whose `stream_options` ask for it."""
    chunk = envelope("chat.completion.chunk", model)
    for delta in deltas(reply):
        yield chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield chunk | {"choices": [ending(reply) | {"delta": {}}]}
    yield chunk | {"choices": [], "usage": USAGE}


def whole(reply: Reply, model: str) -> Json:
    message: Json = {"role": "assistant", "content": reply.text}
    if reply.tool:
        message["tool_calls"] = [call(reply, "".join(reply.arguments()))]
    choices = [ending(reply) | {"message": message}]
    return envelope("chat.completion", model) | {"choices": choices, "usage": USAGE}
