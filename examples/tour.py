"""The main job on the example project. Its arguments are folders to put on PATH."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from scripted_model import Reply, ScriptedModel, bash

TASK = "Fix the failing test"
TESTS = ("python3", "-m", "unittest")
SOURCE = "/workspace/durations.py"

SCRIPT = [
    bash("python3 -m unittest", "I'll run the tests to see what fails."),
    Reply("test_several_units expects 5400 and gets 1800.", "Read", {"file_path": SOURCE}),
    Reply(
        "Each unit overwrites the total instead of adding to it.",
        "Edit",
        {"file_path": SOURCE, "old_string": "total = int(", "new_string": "total += int("},
    ),
    bash("python3 -m unittest"),
    Reply("parse() now adds the units up, so 1h30m is 5400 seconds."),
]

INTRODUCTION = """
Claude Code is about to fix a failing test in a copy of examples/durations.

The model is scripted: its replies are written in examples/tour.py, so this needs no key and no
network. The agent, the sandbox and the tests are real."""

ENDING = """
The test failed before and passes now, and the project's folder has not changed: `paddock apply`
would do that. The model was scripted. To use a real one on a project of your own:

    export ANTHROPIC_API_KEY=...
    make run REPO=~/src/app TASK="Fix the failing test\""""


def paddock(*arguments: str) -> int:
    print(f"\n$ {shlex.join(['paddock', *arguments])}", flush=True)
    run = subprocess.run(["paddock", *arguments], stdin=subprocess.DEVNULL, stderr=sys.stdout)
    return run.returncode


def git(*arguments: str) -> str:
    identity = ["-c", "user.name=Example", "-c", "user.email=example@paddock.invalid"]
    return subprocess.check_output(["git", *identity, *arguments], text=True)


def require(holds: bool, otherwise: str) -> None:
    if not holds:
        sys.exit(f"\nThe example failed: {otherwise}.")


def tour() -> None:
    git("init", "--quiet", "--initial-branch=main")
    git("add", ".")
    git("commit", "--quiet", "--message=Read durations")
    print(INTRODUCTION)
    require(paddock("run", "--", *TESTS) == 1, "the test should have run, and failed")
    require(paddock("agent", "--name", "example", TASK) == 0, "the agent did not finish")
    require(paddock("exec", "example", "--", *TESTS) == 0, "the test still fails")
    require(paddock("diff", "example") == 0, "there is no diff")
    require(not git("status", "--porcelain", "--ignored"), "the project's folder changed")
    print(ENDING)


def main() -> None:
    with tempfile.TemporaryDirectory() as home, ScriptedModel("made-up-key") as model:
        model.script[TASK] = SCRIPT
        os.environ.update(
            HOME=home,
            PATH=os.pathsep.join([*sys.argv[1:], os.environ["PATH"]]),
            ANTHROPIC_API_KEY=model.key,
            ANTHROPIC_BASE_URL=model.url,
        )
        example = Path(__file__).with_name("durations")
        ignore = shutil.ignore_patterns("__pycache__")
        os.chdir(shutil.copytree(example, Path(home, example.name), ignore=ignore))
        try:
            tour()
        finally:
            subprocess.run(["paddock", "engine", "stop"], stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    main()
