"""What a script is made of. It names Claude Code's tools, and `adapt` finds each agent's own."""

from __future__ import annotations

import json
import re
import threading
from dataclasses import dataclass, field, replace
from typing import Any

Json = dict[str, Any]
# Each message of a conversation, as its role and its text.
History = list[tuple[str, str]]

INPUT_TOKENS = 100
OUTPUT_TOKENS = 20
HOLD_SECONDS = 120


@dataclass
class Reply:
    """One assistant message: reasoning, then text, then tool calls."""

    text: str = ""
    tool: str = ""
    input: Json = field(default_factory=dict)
    thinking: str = ""
    # The stream stalls after the text until this is set.
    hold: threading.Event | None = None
    # For a tool that takes text and not JSON.
    source: str = ""
    # Further calls in the same message, and whether it ends at the limit on tokens. The Responses
    # API has neither.
    more: list[Reply] = field(default_factory=list)
    truncated: bool = False

    def calls(self) -> list[Reply]:
        return [each for each in (self, *self.more) if each.tool]

    def words(self) -> list[str]:
        return re.findall(r"\S+\s*|\s+", self.text)

    def arguments(self) -> list[str]:
        whole = self.source or json.dumps(self.input)
        return [whole[at : at + 40] for at in range(0, len(whole), 40)]

    def stall(self) -> None:
        if self.hold:
            self.hold.wait(HOLD_SECONDS)


def bash(command: str, text: str = "") -> Reply:
    return Reply(text, "Bash", {"command": command})


def write(path: str, content: str, text: str = "") -> Reply:
    return Reply(text, "Write", {"file_path": path, "content": content})


def ask(question: str, *labels: str) -> Reply:
    options = [{"label": label, "description": f"Choose {label}"} for label in labels]
    asked = {"question": question, "header": "Choice", "options": options, "multiSelect": False}
    return Reply("", "AskUserQuestion", {"questions": [asked]})


def text_of(content: str | list[Json] | None) -> str:
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if "text" in part)
    return content or ""


def equivalents(tool: str, given: Json) -> dict[str, Json | str]:
    """The same call, by the names of other agents' tools."""
    if tool == "Bash":
        return {
            "bash": given | {"description": "A command"},
            "exec_command": {"cmd": given["command"], "yield_time_ms": 30000},
        }
    if tool == "Write":
        path, content = given["file_path"], given["content"]
        lines = "".join(f"+{line}\n" for line in content.splitlines())
        return {
            "write": {"filePath": path, "content": content},
            "apply_patch": f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch",
        }
    if tool.startswith("mcp__"):
        return {tool.removeprefix("mcp__").replace("__", "_"): given, tool: given}
    if tool == "AskUserQuestion":
        kept = [{k: q[k] for k in ("question", "header", "options")} for q in given["questions"]]
        titled = [
            {"title": q["question"], "options": [option["label"] for option in q["options"]]}
            for q in kept
        ]
        return {
            "question": {"questions": kept},
            "request_user_input_async": {"questions": titled},
            "request_user_input": {"questions": [q | {"id": f"q{i}"} for i, q in enumerate(kept)]},
        }
    return {}


def adapt(reply: Reply, offered: dict[str, Json]) -> Reply:
    """`offered` has the request's tools by name."""
    others = {} if reply.tool in offered else equivalents(reply.tool, reply.input)
    for name, given in others.items():
        # Codex leaves this one to be searched for.
        if name not in offered and not (name == "request_user_input" and "tool_search" in offered):
            continue
        if isinstance(given, dict):
            return replace(reply, tool=name, input=given)
        if offered[name].get("type") == "custom":
            return replace(reply, tool=name, source=given)
        return replace(reply, tool=name, input={"patchText": given})
    if others and "exec" in offered:  # Codex's code mode, in which a script calls the tools.
        name, given = list(others.items())[-1]
        patience = '// @exec: {"yield_time_ms": 120000}\n' * name.startswith("mcp__")
        source = f"{patience}text(await tools.{name}({json.dumps(given)}))"
        return replace(reply, tool="exec", source=source)
    return reply
