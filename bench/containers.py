"""Usage: containers.py COMMAND...

Runs the command beside runc and dockerd, which need root. They are in the tests' enclosure, beneath
our own cgroups. The command writes `runc` or `docker` to its stdin, and reads back the milliseconds
that one container took. Those are measured within the enclosure, so entering it is not counted.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

from timing import milliseconds

TOP = Path(__file__).resolve().parent.parent


def write_bundle(root: str) -> None:
    subprocess.run(["runc", "spec"], check=True)
    spec = json.loads(Path("config.json").read_text())
    spec["process"].update(terminal=False, args=["true"])
    spec["root"]["path"] = root
    Path("config.json").write_text(json.dumps(spec))


def be_stopwatch(root: str, image: str) -> None:
    commands = {
        "runc": ["runc", "run", "bench"],
        "docker": ["docker", "run", "--rm", "--network=none", image, "true"],
    }
    write_bundle(root)
    for tool in sys.stdin:
        os.write(1, b"%f" % milliseconds(commands[tool.strip()]))


def run_beside(command: list[str], stage: Path) -> int:
    sys.path += [str(TOP / "tests/providers"), str(TOP / "tests/e2e")]
    import image  # type: ignore[import]
    from docker_rig import IMAGE, Docker  # type: ignore[import]

    (stage / "work").mkdir()
    (stage / "servers").symlink_to(TOP / "build/servers")
    installation = SimpleNamespace(stage=stage)
    with Docker(installation) as docker:
        entering = docker.enclosure.entering({"DOCKER_HOST": f"unix://{docker.socket}"})
        stopwatch = [sys.executable, "-B", TOP / "bench/containers.py", "--stopwatch"]
        ours, theirs = socket.socketpair()
        with theirs:
            argv = [*entering, *stopwatch, image.root_folder(installation), IMAGE]
            enclosed = subprocess.Popen(argv, stdin=theirs.fileno(), stdout=theirs.fileno())
        with enclosed, ours:
            return subprocess.run(command, stdin=ours.fileno()).returncode


def main() -> None:
    if sys.argv[1] == "--stopwatch":
        return be_stopwatch(*sys.argv[2:])
    if os.geteuid() != 0:
        sys.exit("runc and dockerd need root. Use `make bench`, or `sudo bench/run NAME`")
    with tempfile.TemporaryDirectory(prefix="paddock-bench.") as stage:
        sys.exit(run_beside(sys.argv[1:], Path(stage)))


if __name__ == "__main__":
    main()
