"""Runs Paddock and the shell for what is not timed."""

import json
import subprocess
from pathlib import Path

# In tests/hosts, and on loopback.
SITE = "site1.test"


def output(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def paddock(*arguments: str) -> str:
    return output("paddock", *arguments)


def shell(script: str) -> str:
    return output("sh", "-ec", f"cd; {script}")


def inside(workspace: str, *command: str) -> list[str]:
    return ["paddock", "exec", workspace, "--", *command]


def engine_pid() -> int:
    return int(json.loads(paddock("engine", "status", "--json"))["pid"])


def engine_and_guests() -> list[int]:
    engine = engine_pid()
    lists = Path(f"/proc/{engine}/task").glob("*/children")
    return [engine, *(int(pid) for each in lists for pid in each.read_text().split())]


def bytes_in(file: str, name: str) -> int:
    """From a file of /proc that has lines such as `VmRSS: 12 kB`."""
    fields = dict(line.split(":", 1) for line in Path(file).read_text().splitlines() if ":" in line)
    return int(fields[name].split()[0]) * 1024


def stop_engine() -> None:
    subprocess.run(["paddock", "engine", "stop"], check=True, capture_output=True)
