"""Who owns the library's objects, and when they are freed.

They form a tree: the process, its clients, their sessions, and the jobs of either. A pointer is
used only under its handle's lock, and only for calls that do not wait. Freeing can wait, for a turn
to stop or for an engine to end, so one thread does all of it, children before their parent."""

from __future__ import annotations

import atexit
import functools
import os
import queue
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from paddock import _waiting
from paddock.errors import ClosedError

T = TypeVar("T")
H = TypeVar("H", bound="Handle")

THREAD = "paddock-free"


class Handle:
    def __init__(self, parent: Handle | None, pointer: int, free: Callable[[int], object]) -> None:
        self._pointer: int | None = pointer
        self._free = free
        self._parent = parent
        self._pid = os.getpid()
        self._lock = threading.Lock()
        self._children: weakref.WeakSet[Handle] = weakref.WeakSet()
        # Its put() is safe in a finalizer, which can interrupt any code at all.
        self._chores: queue.SimpleQueue[Callable[[], object]]
        self._chores = parent._chores if parent else queue.SimpleQueue()

    # A default argument outlasts the module's names when the interpreter ends.
    def is_ours(self, getpid: Callable[[], int] = os.getpid) -> bool:
        """After a fork, the library's threads and whoever held the lock are in another process."""
        return self._pid == getpid()

    def use(self, function: Callable[[int], T]) -> T:
        if not self.is_ours():
            raise ClosedError("this client belongs to the parent process. Make another here")
        with self._lock:
            if self._pointer is None:
                raise ClosedError("this client has been closed")
            return function(self._pointer)

    def adopt(self, make: Callable[[int], H]) -> H:
        def add(pointer: int) -> H:
            child = make(pointer)
            self._children.add(child)
            return child

        return self.use(add)

    def close(self) -> None:
        """Returns at once. From then on, neither this nor anything beneath it can be used."""
        if not self.is_ours():
            return
        with self._lock:
            pointer, self._pointer = self._pointer, None
            for child in list(self._children):
                child.close()
            if pointer is not None:
                self._release(pointer)

    async def freed(self) -> None:
        """Until all that has been closed so far is gone. A finalizer may get here when the thread
        that frees has been halted, or on that very thread, and must not wait for it then."""
        if self.is_ours() and not sys.is_finalizing() and threading.current_thread().name != THREAD:
            await _waiting.called_back(self._chores.put)

    def _release(self, pointer: int) -> None:
        self._chores.put(functools.partial(self._free, pointer))

    def __del__(self) -> None:
        if self._pointer is not None and self.is_ours():
            self._release(self._pointer)


class Process(Handle):
    def __init__(self) -> None:
        super().__init__(None, 0, lambda _: None)
        threading.Thread(target=self._work, name=THREAD, daemon=True).start()
        atexit.register(self._exit)

    def _work(self) -> None:
        while True:
            self._chores.get()()

    def _exit(self) -> None:
        self.close()
        _waiting.block(self.freed())


@functools.cache
def _process(pid: int) -> Process:
    return Process()


def make(parent: Handle | None, function: Callable[[int], int], free: Any) -> Handle:
    """`function` is given the parent's pointer, and returns the new one. None is this process."""
    owner = parent or _process(os.getpid())
    return owner.adopt(lambda pointer: Handle(owner, function(pointer), free))
