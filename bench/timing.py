"""Times whole processes in turn, so that whatever disturbs the machine disturbs each alike."""

import os
import shutil
import statistics
import sys
import time
from collections.abc import Callable, Sequence

# For whatever the last process left running to finish, so that no side is timed against another's.
PAUSE_SECONDS = 0.03

# A command, or something that runs one elsewhere and returns its milliseconds.
Side = list[str] | Callable[[], float]


def size(full: int, small: int) -> int:
    return small if "--small" in sys.argv else full


def milliseconds(*commands: list[str]) -> float:
    """Of those commands in a row, with no pause between them."""
    programs = [shutil.which(name) or sys.exit(f"{name} is not installed") for name, *_ in commands]
    quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (0, 1)]
    variables = dict(os.environb)
    time.sleep(PAUSE_SECONDS)
    start = time.perf_counter()
    for program, command in zip(programs, commands, strict=True):
        _, status = os.waitpid(os.posix_spawn(program, command, variables, file_actions=quiet), 0)
        if status:
            sys.exit(f"`{' '.join(command)}` failed")
    return (time.perf_counter() - start) * 1000


def warm_up_for(rounds: int) -> int:
    return 1 + rounds // 15


def medians(
    rounds: int, sides: Sequence[Side], prepare: Callable[[], object] = lambda: None
) -> list[float]:
    """Of each side, after some rounds that only warm up. `prepare` comes before each, untimed."""
    warm_up = warm_up_for(rounds)
    times = []
    for _ in range(warm_up + rounds):
        prepare()
        times.append([side() if callable(side) else milliseconds(side) for side in sides])
    return [statistics.median(each[warm_up:]) for each in zip(*times, strict=True)]
