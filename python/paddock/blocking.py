"""The same classes for programs with no event loop. Each method is its twin's, run to its end."""

from __future__ import annotations

import functools
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar, overload

from paddock._waiting import block
from paddock.client import Messenger, Paddock, Session, Stream
from paddock.events import Event
from paddock.results import AgentResponse

P = ParamSpec("P")
T = TypeVar("T")
U = TypeVar("U")


def _blocking(
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Any, P], T]:
    @functools.wraps(method)
    def run(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return block(method(self._twin, *args, **kwargs))

    return run


def _giving(
    kind: Callable[[T], U], method: Callable[Concatenate[Any, P], T]
) -> Callable[Concatenate[Any, P], U]:
    @functools.wraps(method)
    def run(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> U:
        return kind(method(self, *args, **kwargs))

    return run


def _signed_as(
    model: Callable[Concatenate[Any, P], None],
) -> Callable[[Callable[..., None]], Callable[Concatenate[Any, P], None]]:
    return functools.wraps(model, assigned=())


class BlockingStream:
    """A turn's events. The turn begins when it is first read, and stops if this is dropped."""

    def __init__(self, twin: Stream) -> None:
        self._twin = twin

    def __iter__(self) -> BlockingStream:
        return self

    def __next__(self) -> Event:
        try:
            return block(self._twin.__anext__())
        except StopAsyncIteration:
            raise StopIteration from None

    response = _blocking(Stream.response)
    close = _blocking(Stream.aclose)

    def __enter__(self) -> BlockingStream:
        return self

    __exit__ = _blocking(Stream.__aexit__)


class BlockingMessenger:
    _twin: Messenger

    @overload
    def send_message(self, input: str, *, stream: Literal[True] = True) -> BlockingStream: ...
    @overload
    def send_message(self, input: str, *, stream: Literal[False]) -> AgentResponse: ...
    @overload
    def send_message(self, input: str, *, stream: bool) -> BlockingStream | AgentResponse: ...
    def send_message(self, input: str, *, stream: bool = True) -> BlockingStream | AgentResponse:
        """One turn, with its check and any repairs. It raises if the turn failed, but not if the
        check did. Use it with `for`, or pass `stream=False`."""
        sent = self._twin.send_message(input, stream=stream)
        return BlockingStream(sent) if isinstance(sent, Stream) else block(sent)


class BlockingSession(BlockingMessenger):
    """One conversation in a workspace. `BlockingPaddock.create_session()` makes it."""

    def __init__(self, twin: Session) -> None:
        self._twin = twin
        self.workspace_id = twin.workspace_id
        self.workspace_name = twin.workspace_name
        self.branch = twin.branch

    def __repr__(self) -> str:
        return f"<BlockingSession in {self.workspace_name}>"

    run_command = _blocking(Session.run_command)
    read_bytes = _blocking(Session.read_bytes)
    read_file = _blocking(Session.read_file)
    write_file = _blocking(Session.write_file)
    diff = _blocking(Session.diff)
    verify = _blocking(Session.verify)
    push = _blocking(Session.push)
    kill = _blocking(Session.kill)

    def __enter__(self) -> BlockingSession:
        return self

    __exit__ = _blocking(Session.__aexit__)


class BlockingPaddock(BlockingMessenger):
    """`Paddock`, with no `async` and no `await`. Any number of threads may share one."""

    @_signed_as(Paddock.__init__)
    def __init__(self, **settings: Any) -> None:
        self._twin = Paddock(**settings)

    create_session = _giving(BlockingSession, _blocking(Paddock.create_session))
    request = _blocking(Paddock.request)
    kill = _blocking(Paddock.kill)
    close = _blocking(Paddock.close)

    def __enter__(self) -> BlockingPaddock:
        return self

    __exit__ = _blocking(Paddock.__aexit__)
