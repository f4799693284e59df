"""OpenAI's Responses API."""

from __future__ import annotations

import uuid
from collections.abc import Iterator

from replies import INPUT_TOKENS, OUTPUT_TOKENS, History, Json, Reply, text_of

USAGE = {
    "input_tokens": INPUT_TOKENS,
    "input_tokens_details": {"cached_tokens": 0},
    "output_tokens": OUTPUT_TOKENS,
    "output_tokens_details": {"reasoning_tokens": 0},
    "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
}
FROM_THE_MODEL = ("reasoning", "function_call", "custom_tool_call")


def items(body: Json) -> list[Json]:
    given: str | list[Json] = body.get("input", [])
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


def history(body: Json) -> History:
    """One reply is several items in a row."""
    found: History = []
    for item in items(body):
        role = "assistant" if item.get("type") in FROM_THE_MODEL else item.get("role", "tool")
        if not (role == "assistant" and found and found[-1][0] == role):
            found.append((role, text_of(item.get("content"))))
    return found


def tools(body: Json) -> dict[str, Json]:
    """Codex lists some in its input, and some within namespaces."""
    found = [tool for holder in (body, *items(body)) for tool in holder.get("tools", [])]
    for tool in found:
        found += tool.get("tools", [])
    return {tool.get("name", tool.get("type")): tool for tool in found}


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def outputs(reply: Reply) -> Iterator[tuple[Json, Json, list[Json]]]:
    """Yields each item as it opens, what it has gained by its end, and the events between."""
    if reply.thinking:
        part = {"type": "summary_text", "text": reply.thinking}
        events: list[Json] = [
            {"type": "response.reasoning_summary_part.added", "part": part | {"text": ""}},
            {"type": "response.reasoning_summary_text.delta", "delta": reply.thinking},
            {"type": "response.reasoning_summary_part.done", "part": part},
        ]
        yield (
            {"type": "reasoning", "id": new_id("rs"), "summary": []},
            {"summary": [part], "encrypted_content": "scripted"},
            [event | {"summary_index": 0} for event in events],
        )
    if reply.text:
        delta = {"type": "response.output_text.delta", "content_index": 0}
        yield (
            {"type": "message", "id": new_id("msg"), "role": "assistant", "content": []},
            {"content": [{"type": "output_text", "text": reply.text, "annotations": []}]},
            [delta | {"delta": word} for word in reply.words()],
        )
    if reply.tool:
        kind = "custom_tool_call" if reply.source else "function_call"
        key = "input" if reply.source else "arguments"
        call = {"type": kind, "id": new_id("fc"), "call_id": new_id("call"), "name": reply.tool}
        yield (
            call | {key: ""},
            {key: "".join(reply.arguments()), "status": "completed"},
            [{"type": f"response.{kind}_{key}.delta", "delta": each} for each in reply.arguments()],
        )


def envelope(model: str) -> Json:
    return {"id": new_id("resp"), "object": "response", "created_at": 1, "model": model}


def stream(reply: Reply, model: str) -> Iterator[Json]:
    response, done = envelope(model), []
    yield {"type": "response.created", "response": response | {"status": "in_progress"}}
    for index, (item, gained, events) in enumerate(outputs(reply)):
        yield {"type": "response.output_item.added", "output_index": index, "item": item}
        for event in events:
            yield event | {"output_index": index, "item_id": item["id"]}
        if item["type"] == "message":
            reply.stall()
        done.append(item | gained)
        yield {"type": "response.output_item.done", "output_index": index, "item": done[-1]}
    yield {
        "type": "response.completed",
        "response": response | {"status": "completed", "output": done, "usage": USAGE},
    }


def whole(reply: Reply, model: str) -> Json:
    done = [item | gained for item, gained, _ in outputs(reply)]
    return envelope(model) | {"status": "completed", "output": done, "usage": USAGE}
