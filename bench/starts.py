"""What it costs to run `true`, beside the tools that only confine a command."""

import os
import sys
from pathlib import Path

from programs import inside, paddock, stop_engine
from table import compare, of_the_time, times_as_fast
from timing import Side, size

RUN = "`paddock run --empty -- true`", ["paddock", "run", "--empty", "--", "true"]


def bubblewrap() -> tuple[str, list[str]]:
    """With the same system folders as a sandbox has."""
    command = ["bwrap", "--unshare-all", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    for folder in ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"]:
        if os.path.islink(folder):
            command += ["--symlink", os.readlink(folder), folder]
        elif os.path.isdir(folder):
            command += ["--ro-bind", folder, folder]
    return "`bwrap --unshare-all`", [*command, "true"]


def container(tool: str) -> tuple[str, Side]:
    """containers.py runs it as root, and is on our stdin."""

    def ask() -> float:
        os.write(0, f"{tool}\n".encode())
        return float(os.read(0, 64) or sys.exit(f"{tool} did not run"))

    return f"`{tool} run`", ask


def run() -> None:
    compare(RUN, bubblewrap(), size(300, 30), of_the_time(0.8))


def burst() -> None:
    """Whatever is made ready between two runs is paid for here."""
    loop = ["sh", "-ec", 'for _ in $(seq 20); do "$@"; done', "loop"]
    name, bare = bubblewrap()
    ours = "Twenty such runs with no pause", loop + RUN[1]
    compare(ours, (name, loop + bare), size(30, 3), of_the_time())


def runc() -> None:
    compare(RUN, container("runc"), size(100, 10), times_as_fast(5))


def docker() -> None:
    compare(RUN, container("docker"), size(30, 3), times_as_fast(50))


def srt() -> None:
    command = ["node", str(Path("sandbox-runtime/dist/cli.js").resolve()), "true"]
    # It searches the current folder for files to protect.
    (Path.home() / "empty").mkdir()
    os.chdir(Path.home() / "empty")
    compare(RUN, ("`srt`", command), size(30, 3), times_as_fast(50))


def cold() -> None:
    ours = f"{RUN[0]}, with no engine running", RUN[1]
    compare(ours, container("runc"), size(100, 10), of_the_time(1.5), stop_engine)


def execute() -> None:
    paddock("new", "--empty", "--name", "ws")
    ours = "`paddock exec WS -- true`", inside("ws", "true")
    compare(ours, bubblewrap(), size(300, 30), of_the_time(0.6))


def resume() -> None:
    paddock("new", "--empty", "--name", "ws")
    ours = "`paddock exec WS -- true`, in a frozen workspace", inside("ws", "true")
    compare(ours, bubblewrap(), size(100, 10), of_the_time(1), lambda: paddock("pause", "ws"))
