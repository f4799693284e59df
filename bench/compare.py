"""Times whole processes in pairs, interleaved in one run, and prints medians and their ratio."""

import os
import shutil
import socket
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from large import generate

# Both sides get this long to finish clearing up, so that neither is timed against the other's.
PAUSE_SECONDS = 0.01

SITE = "site1.test"
PIECE = 4 << 20
PIECES = 256

# Paddock's own guest, which bench/run has copied into the project.
COMPILE = (
    "ls src/*/*.c | xargs -P 2 -n 1 sh -c 'cc -O2 -D_GNU_SOURCE -Isrc -c $0 -o ${0%.c}.o'"
    " && rm src/*/*.o"
)


@dataclass
class Pair:
    name: str
    ours: list[str]
    theirs: list[str]
    theirs_name: str
    rounds: int
    as_speed: bool = False
    # Before each round, and not timed.
    prepare: Callable[[], None] = lambda: None


def bubblewrap() -> list[str]:
    """With the same system folders as a sandbox has."""
    command = ["bwrap", "--unshare-all", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    for folder in ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"]:
        if os.path.islink(folder):
            command += ["--symlink", os.readlink(folder), folder]
        elif os.path.isdir(folder):
            command += ["--ro-bind", folder, folder]
    return [*command, "true"]


def serve_download(listener: socket.socket) -> None:
    """By sendfile from memory, so that the server is not what limits either side."""
    with open(os.memfd_create("piece"), "w+b", buffering=0) as piece:
        piece.write(os.urandom(PIECE))
        while True:
            with listener.accept()[0] as client:
                client.recv(4096)
                client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % (PIECE * PIECES))
                for _ in range(PIECES):
                    piece.seek(0)
                    client.sendfile(piece)


def milliseconds(command: list[str]) -> float:
    program = shutil.which(command[0]) or command[0]
    quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (0, 1)]
    time.sleep(PAUSE_SECONDS)
    start = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn(program, command, os.environ, file_actions=quiet), 0)
    elapsed = time.perf_counter() - start
    if status:
        sys.exit(f"{' '.join(command)} failed")
    return elapsed * 1000


def compare(pair: Pair) -> None:
    warm_up = 1 + pair.rounds // 15
    count = warm_up + pair.rounds
    rounds = []
    for _ in range(count):
        pair.prepare()
        rounds.append((milliseconds(pair.ours), milliseconds(pair.theirs)))
    ours, theirs = (statistics.median(times[side] for times in rounds[warm_up:]) for side in (0, 1))
    ratio = f"speed {theirs / ours:.2f}" if pair.as_speed else f"time {ours / theirs:.2f}"
    columns = f"{pair.name:<22} {ours:8.2f} ms   {pair.theirs_name:<19} {theirs:8.2f} ms"
    print(f"{columns}   median of {pair.rounds:<3}   ratio of {ratio}", flush=True)


def shell(script: str) -> None:
    subprocess.run(["sh", "-ec", script], check=True, stdout=subprocess.DEVNULL, cwd=Path.home())


def compare_on_large_repository() -> None:
    for name, files in ("large", 50_000), ("small", 500):
        generate(Path.home() / name, files)
        shell(f"paddock new --name {name} --repo {name}")

    def clear_away() -> None:
        shell("paddock rm second --force 2>/dev/null || true")
        shell("rm -rf tree; git -C large worktree prune; sync")

    def change_ten() -> None:
        file = "part0/group$((n / 2))/file$((n * 50)).txt"
        change = f"for n in $(seq 0 9); do date +%N >> {file}; done"
        shell(f"for ws in large small; do paddock exec $ws -- sh -ec '{change}'; done")

    second = "paddock new --name second --repo ~/large --base main && paddock exec second -- true"
    worktree = "git -C ~/large worktree add -q --detach ~/tree main"
    compare(
        Pair(
            "a second workspace",
            ["sh", "-c", second],
            ["sh", "-c", worktree],
            "git worktree add",
            7,
            True,
            clear_away,
        )
    )
    keep = ["paddock", "keep"]
    compare(
        Pair(
            "keep ten of 50,000",
            [*keep, "large"],
            [*keep, "small"],
            "of 500",
            30,
            prepare=change_ten,
        )
    )


def compare_on_prepared_environment() -> None:
    """The check is a whole `paddock verify`, which is more than the time to its first command."""
    generate(Path.home() / "modules", 30_000)
    shell("rm -rf modules/.git; mkdir app; tar -czf app/modules.tgz modules")
    shell("echo modules > app/.gitignore")
    shell("paddock new --name app --repo app")
    setup = "--setup 'tar -xzf modules.tgz' --input modules.tgz"
    shell(f"paddock env set app {setup} --check 'test -d modules/part0'; paddock env approve app")
    copy = ["cp", "-a", str(Path.home() / "modules"), str(Path.home() / "copy")]
    verify = ["paddock", "verify", "app"]
    compare(
        Pair(
            "a check, 30,000 files",
            verify,
            copy,
            "cp -a",
            9,
            True,
            lambda: shell("rm -rf copy; sync"),
        )
    )


def main() -> None:
    print(f"As uid {os.getuid()}, on {os.cpu_count()} CPUs and Linux {os.uname().release}")
    listener = socket.create_server((SITE, 80))
    threading.Thread(target=serve_download, args=[listener], daemon=True).start()
    bare, in_workspace = bubblewrap(), ["paddock", "exec", "ws", "--"]
    download = ["curl", "--silent", "--fail", "--output", os.devnull, f"http://{SITE}/"]
    build = ["sh", "-c", COMPILE]
    try:
        throwaway = ["paddock", "run", "--empty", "--", "true"]
        compare(Pair("run --empty -- true", throwaway, bare, "bwrap --unshare-all", 300))
        new = ["paddock", "new", "--name", "ws", "--allow", SITE]
        subprocess.run(new, check=True, capture_output=True)
        compare(Pair("exec -- true", [*in_workspace, "true"], bare, "bwrap --unshare-all", 300))
        compare(Pair("a download of 1 GiB", in_workspace + download, download, "direct", 15, True))
        compare(Pair("a compile", in_workspace + build, build, "outside", 15))
        compare_on_large_repository()
        compare_on_prepared_environment()
    finally:
        subprocess.run(["paddock", "engine", "stop"], capture_output=True)


if __name__ == "__main__":
    main()
