"""The main job on the example project. Its arguments are a harness, and folders for PATH."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from scripted_model import Reply, ScriptedModel

TASK = "Fix the failing test"
SOURCE = "/workspace/durations.py"


def edit(remark: str, old: str, new: str) -> Reply:
    return Reply(remark, "Edit", {"file_path": SOURCE, "old_string": old, "new_string": new})


SCRIPT = {
    TASK: [
        Reply("I'll look at the parser.", "Read", {"file_path": SOURCE}),
        edit("Each unit overwrites the total.", "total = int(", "total = total or int("),
        Reply("Fixed. All tests pass now."),
    ],
    "Paddock's check failed": [
        edit("I was wrong: the units must add up.", "total = total or ", "total += "),
        Reply("parse() now adds the units up, so 1h30m is 5400 seconds."),
    ],
}

INTRODUCTION = """
An agent is about to fix a failing test in a copy of examples/durations. It will get that wrong, and
say that all tests pass.

The model is scripted: its replies are written in examples/tour.py, so this needs no key and no
network. The agent, the sandboxes and the checks are real."""

ENDING = """
The check caught the wrong fix, and the repair passed in a clean sandbox. The project's folder has
not changed: `paddock apply` would do that. To use a real model on a project of your own:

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


def results_of_checks() -> list[str]:
    log = subprocess.check_output(["paddock", "events", "--json"]).splitlines()
    facts = (json.loads(line)["message"].get("metadata", {}) for line in log)
    return [each["check"]["result"] for each in facts if each.get("kind") == "check.ended"]


def tour(harness: str) -> None:
    git("init", "--quiet", "--initial-branch=main")
    git("add", ".")
    git("commit", "--quiet", "--message=Read durations")
    print(INTRODUCTION)
    require(paddock("new", "--name", "example", "--harness", harness) == 0, "there is no workspace")
    require(paddock("env", "propose") == 0, "no environment was proposed")
    require(paddock("env", "approve") == 0, "the environment was not approved")
    require(paddock("agent", "-w", "example", TASK) == 0, "the draft did not pass its check")
    require(results_of_checks() == ["failed", "passed"], "the checks were not as they should be")
    require(paddock("diff") == 0, "there is no diff")
    require(not git("status", "--porcelain", "--ignored"), "the project's folder changed")
    print(ENDING)


def main() -> None:
    with tempfile.TemporaryDirectory() as home, ScriptedModel("made-up-key") as model:
        model.script.update(SCRIPT)
        model.decide("repair", "The change keeps only the first unit, and the test is right.")
        os.environ.update(
            HOME=home,
            PATH=os.pathsep.join([*sys.argv[2:], os.environ["PATH"]]),
            ANTHROPIC_API_KEY=model.key,
            ANTHROPIC_BASE_URL=model.url,
        )
        example = Path(__file__).with_name("durations")
        ignore = shutil.ignore_patterns("__pycache__")
        os.chdir(shutil.copytree(example, Path(home, example.name), ignore=ignore))
        try:
            tour(sys.argv[1])
        finally:
            subprocess.run(["paddock", "engine", "stop"], stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    main()
