"""The only two things that are ever waited for, on an event loop or without one.

Everything above is written once, as coroutines. Under `block()` these two wait on the spot, so the
coroutine never suspends, and runs to its end as a plain function would."""

import asyncio
import contextlib
import select
import threading
from collections.abc import Callable, Coroutine
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar, cast

T = TypeVar("T")

_is_blocking = ContextVar("is_blocking", default=False)


def block(coroutine: Coroutine[Any, Any, T]) -> T:
    context = copy_context()
    context.run(_is_blocking.set, True)
    try:
        context.run(coroutine.send, None)
    except StopIteration as end:
        return cast(T, end.value)
    raise AssertionError("it awaited something that needs an event loop")


def is_readable(fd: int, timeout: int | None = 0) -> bool:
    poll = select.poll()
    poll.register(fd, select.POLLIN)
    return bool(poll.poll(timeout))


def _settle(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)


async def readable(fd: int) -> None:
    """It lets other tasks run even if there is no need to wait."""
    if _is_blocking.get():
        is_readable(fd, None)
        return
    loop = asyncio.get_running_loop()
    future: asyncio.Future[None] = loop.create_future()
    loop.add_reader(fd, _settle, future)
    try:
        await future
    finally:
        loop.remove_reader(fd)


async def called_back(arrange: Callable[[Callable[[], object]], None]) -> None:
    """Until some thread calls the function that `arrange` is given."""
    if _is_blocking.get():
        called = threading.Event()
        arrange(called.set)
        called.wait()
        return
    loop = asyncio.get_running_loop()
    future: asyncio.Future[None] = loop.create_future()

    def wake() -> None:
        with contextlib.suppress(RuntimeError):  # The loop has been closed.
            loop.call_soon_threadsafe(_settle, future)

    arrange(wake)
    await future
