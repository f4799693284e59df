"""Times whole processes in pairs, interleaved in one run, and prints medians and their ratio."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass

WARM_UP = 20
ROUNDS = 300

# Both sides get this long to finish clearing up, so that neither is timed against the other's.
PAUSE_SECONDS = 0.01


@dataclass
class Pair:
    ours: list[str]
    theirs: list[str]
    theirs_name: str


def bubblewrap() -> list[str]:
    """With the same system folders as a sandbox has."""
    command = ["bwrap", "--unshare-all", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    for folder in ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"]:
        if os.path.islink(folder):
            command += ["--symlink", os.readlink(folder), folder]
        elif os.path.isdir(folder):
            command += ["--ro-bind", folder, folder]
    return [*command, "true"]


def milliseconds(command: list[str]) -> float:
    program = shutil.which(command[0]) or command[0]
    no_input = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)]
    time.sleep(PAUSE_SECONDS)
    start = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn(program, command, os.environ, file_actions=no_input), 0)
    elapsed = time.perf_counter() - start
    if status:
        sys.exit(f"{' '.join(command)} failed")
    return elapsed * 1000


def compare(pair: Pair) -> None:
    rounds = [(milliseconds(pair.ours), milliseconds(pair.theirs)) for _ in range(WARM_UP + ROUNDS)]
    ours, theirs = (statistics.median(times[side] for times in rounds[WARM_UP:]) for side in (0, 1))
    columns = f"{' '.join(pair.ours):<30} {ours:6.2f} ms   {pair.theirs_name} {theirs:6.2f} ms"
    print(f"{columns}   ratio {ours / theirs:.2f}")


def main() -> None:
    machine = f"{os.cpu_count()} CPUs and Linux {os.uname().release}"
    print(f"Medians of {ROUNDS}, as uid {os.getuid()}, on {machine}")
    try:
        compare(
            Pair(["paddock", "run", "--empty", "--", "true"], bubblewrap(), "bwrap --unshare-all")
        )
        subprocess.run(
            ["paddock", "new", "--empty", "--name", "ws"], check=True, capture_output=True
        )
        compare(Pair(["paddock", "exec", "ws", "--", "true"], bubblewrap(), "bwrap --unshare-all"))
    finally:
        subprocess.run(["paddock", "engine", "stop"], capture_output=True)


if __name__ == "__main__":
    main()
