"""What the soak's clients do. Each errand checks its own result, and leaves no workspace."""

import json
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

from scripted_model import Reply, bash, write

SITE = "site1.test"
PAGE = "a page " * 10_000
PROMPT = "Add a note."
SCRIPT = {PROMPT: [bash("ls"), write("/workspace/note.txt", "noted\n"), Reply("Noted.")]}
PATIENCE_SECONDS = 300

MESSAGE = {
    "model": "claude-haiku-4-5",
    "max_tokens": 9,
    "stream": True,
    "messages": [{"role": "user", "content": "Hello."}],
}
TRAFFIC = f"""
    curl -sf {SITE} | wc -c
    curl -sf $ANTHROPIC_BASE_URL/v1/messages -H "x-api-key: $ANTHROPIC_API_KEY" \
        -d '{json.dumps(MESSAGE)}' | grep -c '^event: message_stop'
    curl -sf refused.test || echo refused
"""


def paddock(*arguments: str, status: int = 0, given: str = "") -> str:
    done = subprocess.run(
        ["paddock", *arguments],
        input=given,
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
    )
    assert done.returncode == status, done
    return done.stdout


def run_empty(name: str) -> None:
    assert paddock("run", "--empty", "--", "cat", given=name) == name


def run_in_project(name: str) -> None:
    assert paddock("run", "--", "sh", "-c", "cat numbers.txt; rm numbers.txt") == "1\n"


def run_and_leave_a_process(name: str) -> None:
    paddock("run", "--empty", "--", "sh", "-c", "sleep 600 >&- 2>&- & exit 3", status=3)


def run_out_of_time(name: str) -> None:
    paddock("run", "--empty", "--timeout", "0.1", "--", "sleep", "600", status=124)


def use_gateway(name: str) -> None:
    said = paddock("run", "--empty", "--allow", SITE, "--", "sh", "-c", TRAFFIC)
    assert said.split() == [str(len(PAGE)), "1", "refused"], said


def work_by_hand(name: str) -> None:
    paddock("new", "--name", name)
    paddock("exec", name, "--", "sh", "-c", f"echo {name} > note.txt")
    paddock("keep", name)
    paddock("pause", name)
    assert paddock("exec", name, "--", "cat", "note.txt") == f"{name}\n"
    paddock("verify", name)
    assert name in paddock("ls")
    paddock("rm", name, "--force")


def work_by_agent(name: str) -> None:
    paddock("agent", "--name", name, "--harness", "builtin", PROMPT)
    assert json.loads(paddock("receipt", name, "--json"))["result"] == "passed"
    paddock("rm", name, "--force")


@dataclass
class Errand:
    do: Callable[[str], None]
    share: int
    sandboxes: int = 1


# Fifty sandboxes. The workspaces' second is a check's.
MIX = [
    Errand(run_empty, 28),
    Errand(run_in_project, 5),
    Errand(run_and_leave_a_process, 3),
    Errand(run_out_of_time, 1),
    Errand(use_gateway, 5),
    Errand(work_by_hand, 3, sandboxes=2),
    Errand(work_by_agent, 1, sandboxes=2),
]
