"""What calls return. Each `raw` is the operation's own result, as docs/operations.md has it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from paddock.events import Event


@dataclass(frozen=True)
class ChangedFile:
    path: str
    status: Literal["added", "modified", "deleted", "renamed"]


@dataclass(frozen=True)
class Draft:
    tree: str
    """Its git tree, which is what is checked and pushed."""
    files: tuple[ChangedFile, ...]

    @staticmethod
    def from_json(raw: dict[str, Any]) -> Draft:
        files = (ChangedFile(each["path"], each["status"]) for each in raw["files"])
        return Draft(raw["tree"], tuple(files))


@dataclass(frozen=True)
class Step:
    command: str
    exit_code: int | None
    output: str
    """Its head and its tail."""


@dataclass(frozen=True)
class Check:
    """It is true only if it passed."""

    result: Literal["passed", "failed", "inconclusive", "stale"]
    tree: str
    steps: tuple[Step, ...]
    obstacle: str | None
    """Why it is inconclusive."""
    raw: dict[str, Any] = field(repr=False)

    @property
    def passed(self) -> bool:
        return self.result == "passed"

    def __bool__(self) -> bool:
        return self.passed

    @staticmethod
    def from_json(raw: dict[str, Any]) -> Check:
        steps = (Step(s["command"], s["exit_status"], s["output"]) for s in raw["steps"])
        obstacle = raw["obstacle"] and raw["obstacle"]["text"]
        return Check(raw["result"], raw["tree"], tuple(steps), obstacle, raw)


@dataclass(frozen=True)
class AgentResponse:
    text: str
    draft: Draft
    check: Check | None
    """None if the draft was never checked."""
    cost_usd: float
    """Of this message's model calls, repairs included."""
    duration_ms: int
    """Of its turns, without their checks."""
    session_id: str
    workspace_name: str
    events: tuple[Event, ...] = field(repr=False)
    """Those that were not streamed."""
    raw: dict[str, Any] = field(repr=False)


@dataclass(frozen=True)
class CommandResult:
    exit_code: int
    """124 is a time-out, 126 and 127 are as in a shell, and 128+N is signal N."""
    stdout: str
    stderr: str
    timed_out: bool
    stdout_bytes: bytes = field(repr=False)
    """Exactly as it was written. In `stdout`, what is not UTF-8 has become U+FFFD."""
    stderr_bytes: bytes = field(repr=False)
    raw: dict[str, Any] = field(repr=False)


@dataclass(frozen=True)
class Push:
    branch: str | None
    commit: str | None
    """None if there was nothing to push."""
    pull_request_url: str | None
    """Where the request is or, if it could not be opened, the page that opens it."""
    raw: dict[str, Any] = field(repr=False)

    @staticmethod
    def from_json(raw: dict[str, Any]) -> Push:
        url = raw["pull_request"] and raw["pull_request"]["url"]
        return Push(raw["branch"], raw["commit"], url, raw)
