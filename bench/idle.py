"""What sandboxes cost while nothing runs in them."""

import os
import re
import sys
import time
from pathlib import Path

from programs import bytes_in, engine_and_guests, paddock, shell
from table import duration, judged, megabytes, print_row
from timing import size

SANDBOXES = size(1000, 50)
SETTLE_SECONDS = 5
WATCH_SECONDS = size(60, 5)


def memory_in_use() -> int:
    """All of the machine's but the cache of files, since no process is charged for a namespace."""
    total, free, buffers, cached, shared = (
        bytes_in("/proc/meminfo", name)
        for name in ("MemTotal", "MemFree", "Buffers", "Cached", "Shmem")
    )
    # Each CPU keeps free pages at hand, which MemFree leaves out.
    at_hand = re.findall(r"^ +count: +(\d+)", Path("/proc/zoneinfo").read_text(), re.M)
    free += sum(map(int, at_hand)) * os.sysconf("SC_PAGE_SIZE")
    return total - free - buffers - cached + shared


def cpu_milliseconds(pids: list[int]) -> float:
    """By the clock that clock_getcpuclockid(3) names, which counts threads that have ended too."""
    return sum(time.clock_gettime_ns(~pid << 3 | 2) for pid in pids) / 1e6


def main() -> None:
    shell("mkdir project; echo hello > project/file; paddock new --name first --repo project")
    time.sleep(SETTLE_SECONDS)
    before = memory_in_use()
    for number in range(SANDBOXES):
        paddock("new", "--name", f"ws{number}", "--repo", str(Path.home() / "project"))
        paddock("exec", f"ws{number}", "--", "true")
    time.sleep(SETTLE_SECONDS)
    each, pids = (memory_in_use() - before) / SANDBOXES, engine_and_guests()
    if len(pids) < 2 + SANDBOXES:
        sys.exit(f"only {len(pids) - 1} sandboxes are running")
    work = f"Memory for each of {SANDBOXES:,} idle sandboxes, with the engine's and the kernel's"
    print_row(work, 1, megabytes(each), aim=judged("At most 1 MB", each <= 1e6))

    before_watch = cpu_milliseconds(pids)
    time.sleep(WATCH_SECONDS)
    used = cpu_milliseconds(pids) - before_watch
    work = f"CPU time of them all and the engine, in {WATCH_SECONDS} seconds"
    print_row(work, 1, duration(used), aim=judged("None", used == 0))
