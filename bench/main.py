"""Usage: main.py NAME [--small] | --names | --head

Runs one benchmark, in the fresh home that bench/run gives it."""

import os
import re
import sys
from collections.abc import Callable
from pathlib import Path

import builds
import first_token
import growth
import idle
import repositories
import starts
import streams
import transfers
from programs import output, stop_engine
from table import HEAD

import web

BENCHMARKS: dict[str, Callable[[], None]] = {
    "run": starts.run,
    "burst": starts.burst,
    "runc": starts.runc,
    "docker": starts.docker,
    "srt": starts.srt,
    "cold": starts.cold,
    "exec": starts.execute,
    "resume": starts.resume,
    "second": repositories.second,
    "git-status": repositories.git_status,
    "keep": repositories.keep,
    "check": repositories.check,
    "compile": builds.compile_guest,
    "npm": builds.npm,
    "stdout": transfers.stdout,
    "egress": transfers.egress,
    "idle": idle.main,
    "growth": growth.main,
    "first-token": first_token.main,
    "streams": streams.main,
    "web": web.main,
}


def describe_machine() -> str:
    models = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    disk = output("findmnt", "--noheadings", "--output=FSTYPE", "--target=/tmp").split()[-1]
    return (
        f"{os.cpu_count()} CPUs ({', '.join([os.uname().machine, *models[:1]])}), "
        f"{memory:.0f} GiB, {disk} and Linux {os.uname().release}"
    )


def main() -> None:
    name = sys.argv[1]
    if name == "--names":
        return print("\n".join(BENCHMARKS))
    if name == "--head":
        return print(f"On {describe_machine()}\n\n{HEAD}")
    # As in a sandbox, so that programs do the same work on both sides.
    os.environ["LANG"] = "C.UTF-8"
    try:
        BENCHMARKS[name]()
    finally:
        stop_engine()


if __name__ == "__main__":
    main()
