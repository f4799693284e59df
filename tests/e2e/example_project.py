"""What the manual takes for granted: a project with a failing test, and a model that can fix it."""

from manual import TOP
from scripted_model import Reply

FIX = "+        total += int(amount) * SECONDS_IN[unit]\n"
SOURCE = {"file_path": "/workspace/durations.py"}
FIXING = [
    Reply("I'll look at the parser.", "Read", SOURCE),
    Reply("", "Edit", SOURCE | {"old_string": "total = int(", "new_string": "total += int("}),
    Reply("The units now add up."),
]


def write_project(user):
    for source in TOP.glob("examples/durations/*.py"):
        user.write(source.name, source.read_text())
    user.write("Makefile", "test:\n\tpython3 -B -m unittest\n")
    user.sh("git init -q && git add . && git commit -qm first")


def teach(user, model):
    """It also hides the other agents, so that the builtin one is the default."""
    user.env["PATH"] = user.env["PATH"].replace(f":{user.installation.agents}", "")
    for task in "Fix the failing test", "Fix the test", "Fix the parser":
        model.script[task] = FIXING
