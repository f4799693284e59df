"""What happens during a turn. docs/events.md says when each event comes, and what it holds."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from enum import Enum
from typing import Any, TypeVar

W = TypeVar("W", bound="Word")


class Word(str, Enum):
    """It equals its text, and prints as that. A newer server may use words that are not listed."""

    __str__ = str.__str__

    @classmethod
    def _missing_(cls: type[W], value: object) -> W | None:
        if not isinstance(value, str):
            return None
        word = str.__new__(cls, value)
        word._name_, word._value_ = value.upper(), value
        return word


class EventType(Word):
    RUNTIME_STATE = "runtime.state"
    USER_PROMPT = "user.prompt"
    SESSION_STARTED = "session.started"
    SESSION_ENDED = "session.ended"
    TURN_STARTED = "turn.started"
    TURN_ENDED = "turn.ended"
    ITEM_STARTED = "item.started"
    ITEM_DELTA = "item.delta"
    ITEM_COMPLETED = "item.completed"
    PERMISSION_REQUESTED = "permission.requested"
    PERMISSION_RESOLVED = "permission.resolved"
    INPUT_REQUESTED = "input.requested"
    API_RETRY = "api.retry"
    CONTEXT_UPDATE = "context.update"
    COST_UPDATE = "cost.update"
    ERROR = "error"
    STATUS = "status"


class ItemKind(Word):
    MESSAGE = "message"
    REASONING = "reasoning"
    TOOL_CALL = "tool_call"
    TOOL_RESULT = "tool_result"
    STATUS = "status"


class ItemStatus(Word):
    IN_PROGRESS = "in_progress"
    COMPLETED = "completed"
    FAILED = "failed"


class ToolKind(Word):
    BASH = "bash"
    FILE_CHANGE = "file_change"
    FILE_READ = "file_read"
    WEB = "web"
    AGENT = "agent"
    OTHER = "other"


@dataclass(frozen=True)
class ContentPart:
    type: str
    text: str | None = None
    tool_name: str | None = None
    tool_input: str | None = None
    call_id: str | None = None
    file_path: str | None = None
    file_action: str | None = None


@dataclass(frozen=True)
class Event:
    event_type: EventType
    text: str
    """What it adds to the agent's reply: "" for reasoning, tool calls and all else."""
    delta: str | None
    """More of an item of any kind: the reply, reasoning, or a tool call's arguments."""
    event_id: str
    sequence: int | None
    """Its number in the workspace's log. None for one that is only for this caller."""
    timestamp: str
    session_id: str
    item_id: str | None
    item_kind: ItemKind | None
    item_status: ItemStatus | None
    tool_kind: ToolKind | None
    content: tuple[ContentPart, ...]
    cost_usd: float | None
    duration_ms: int | None
    error_message: str | None
    metadata: dict[str, Any]
    raw: dict[str, Any] = field(repr=False)
    """As `paddock events --json` prints it."""

    @staticmethod
    def from_json(raw: dict[str, Any], text: str = "") -> Event:
        message = raw["message"]

        def word(kind: type[W], name: str) -> W | None:
            return kind(message[name]) if message.get(name) else None

        return Event(
            event_type=EventType(raw["type"]),
            text=text,
            delta=message.get("delta"),
            event_id=message["event_id"],
            sequence=message.get("sequence"),
            timestamp=raw["timestamp"],
            session_id=message["session_id"],
            item_id=message.get("item_id"),
            item_kind=word(ItemKind, "item_kind"),
            item_status=word(ItemStatus, "item_status"),
            tool_kind=word(ToolKind, "tool_kind"),
            content=tuple(
                ContentPart(*(part.get(each.name) for each in fields(ContentPart)))
                for part in message.get("content", ())
            ),
            cost_usd=message.get("cost_usd"),
            duration_ms=message.get("duration_ms"),
            error_message=message.get("error_message"),
            metadata=message.get("metadata", {}),
            raw=raw,
        )
