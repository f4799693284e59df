"""Runs Paddock and the shell for what is not timed."""

import json
import subprocess
from pathlib import Path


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


def bytes_in(file: str, name: str) -> int:
    """From a file of /proc that has lines such as `VmRSS: 12 kB`."""
    fields = dict(line.split(":", 1) for line in Path(file).read_text().splitlines() if ":" in line)
    return int(fields[name].split()[0]) * 1024
