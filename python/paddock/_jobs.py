"""Following one of the library's jobs by its descriptor."""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
from dataclasses import dataclass
from typing import Any

from paddock import _waiting
from paddock._handles import Handle
from paddock._library import call, library
from paddock.errors import ClosedError, PaddockError, StoppedError
from paddock.events import Event


@dataclass(frozen=True)
class Result:
    """A copy of a paddock_result."""

    output: bytes
    errors: bytes
    exit_code: int
    cost: float
    json: Any


def _copy(address: int | None, size: int) -> bytes:
    # ctypes.string_at() takes its size as an int.
    return (ctypes.c_char * size).from_address(address).raw if address else b""


def _collect(job: int) -> Result:
    """Frees the job."""
    c = library()
    result = call(c.paddock_wait, job)
    try:
        return Result(
            _copy(c.paddock_result_text(result), c.paddock_result_size(result)),
            _copy(c.paddock_result_stderr(result), c.paddock_result_stderr_size(result)),
            c.paddock_result_exit_code(result),
            c.paddock_result_cost(result),
            json.loads(c.paddock_result_json(result) or "null"),
        )
    finally:
        c.paddock_result_free(result)


def _descriptor(job: int) -> int:
    fd: int = library().paddock_job_fd(job)
    if fd < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return fd


class Job(Handle):
    """Any number of tasks and threads may read, stop or close one at the same time."""

    def __init__(self, parent: Handle, pointer: int) -> None:
        super().__init__(parent, pointer, library().paddock_job_free)
        self._cancel = library().paddock_cancel
        self._outcome: Result | PaddockError | None = None

    @staticmethod
    def start(parent: Handle, name: str, *arguments: object) -> Job:
        function = getattr(library(), f"paddock_{name}")
        return parent.adopt(lambda pointer: Job(parent, function(pointer, *arguments)))

    def _release(self, pointer: int) -> None:
        self._cancel(pointer)  # Now, and not when its turn to be freed comes.
        super()._release(pointer)

    def _take(self, pointer: int) -> Event | None:
        c = library()
        if not _waiting.is_readable(_descriptor(pointer)):
            return None  # Another reader was quicker.
        if event := c.paddock_next(pointer):
            fields = json.loads(c.paddock_event_json(event))
            return Event.from_json(fields, c.paddock_event_text(event).decode(errors="replace"))
        self._pointer = None
        try:
            self._outcome = _collect(pointer)
        except PaddockError as error:
            self._outcome = error.with_traceback(None)
        return None

    async def _next(self) -> Event | None:
        with contextlib.suppress(ClosedError):
            while True:
                # The job's own descriptor goes if somebody else frees the job meanwhile.
                fd = self.use(lambda pointer: os.dup(_descriptor(pointer)))
                try:
                    await _waiting.readable(fd)
                finally:
                    os.close(fd)
                if event := self.use(self._take):
                    return event
        return None

    async def next(self) -> Event | None:
        """None at the end. Whatever interrupts the wait stops the job, before it goes further."""
        try:
            return await self._next()
        except GeneratorExit:  # Its task is being destroyed, and can wait for nothing.
            raise
        except BaseException:
            await self.stop()
            raise

    async def stop(self) -> None:
        """If this is interrupted in its turn, the job ends in the background."""
        try:
            with contextlib.suppress(ClosedError):
                self.use(self._cancel)
            while await self._next():
                pass
        except GeneratorExit:
            raise
        except BaseException:
            self.close()
            raise

    def result(self) -> Result:
        """Once `next()` has returned None."""
        if isinstance(self._outcome, Result):
            return self._outcome
        raise self._outcome or StoppedError("it was abandoned before it had ended")

    async def finish(self) -> Result:
        while await self.next():
            pass
        return self.result()


async def run(parent: Handle, name: str, *arguments: object) -> Result:
    return await Job.start(parent, name, *arguments).finish()
