"""Anthropic's Messages API."""

from __future__ import annotations

import uuid
from collections.abc import Iterator

from replies import INPUT_TOKENS, OUTPUT_TOKENS, History, Json, Reply, text_of


def history(body: Json) -> History:
    return [(message["role"], text_of(message["content"])) for message in body["messages"]]


def tools(body: Json) -> dict[str, Json]:
    return {tool.get("name", ""): tool for tool in body.get("tools", [])}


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
        words = reply.words()
        yield {"type": "text", "text": ""}, [{"type": "text_delta", "text": w} for w in words]
    for each in reply.calls():
        call = f"toolu_{uuid.uuid4().hex[:24]}"
        yield (
            {"type": "tool_use", "id": call, "name": each.tool, "input": {}},
            [{"type": "input_json_delta", "partial_json": piece} for piece in each.arguments()],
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


def stream(reply: Reply, model: str) -> Iterator[Json]:
    yield {"type": "message_start", "message": envelope(model, 1)}
    yield {"type": "ping"}
    for index, (block, deltas) in enumerate(content_blocks(reply)):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        if block["type"] == "text":
            reply.stall()
        yield {"type": "content_block_stop", "index": index}
    reason = "tool_use" if reply.tool else "end_turn"
    yield {
        "type": "message_delta",
        "delta": {
            "stop_reason": "max_tokens" if reply.truncated else reason,
            "stop_sequence": None,
        },
        "usage": {"output_tokens": OUTPUT_TOKENS},
    }
    yield {"type": "message_stop"}


def whole(reply: Reply, model: str) -> Json:
    filled = {"text": reply.text, "thinking": reply.thinking, "input": reply.input}
    message = envelope(model, OUTPUT_TOKENS)
    message["stop_reason"] = "tool_use" if reply.tool else "end_turn"
    message["content"] = [
        {name: filled.get(name, value) for name, value in block.items()}
        for block, _ in content_blocks(reply)
    ]
    return message
