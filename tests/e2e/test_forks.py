"""Forking, undoing, and giving the disk back."""

import json
import threading

import pytest

from driver import read_until, until
from scripted_model import Reply, bash


def turn(user, model, script, workspace="ws"):
    model.script[f"Do {script}"] = [bash(script)]
    user.paddock("agent", "-w", workspace, f"Do {script}")


def held(user, workspace):
    return next(row["disk_bytes"] for row in user.json("ls") if row["workspace_name"] == workspace)


def state_size(user):
    return int(user.sh(f"du -sB1 {user.state} 2>/dev/null || true").split()[0])


@pytest.mark.also_root
@pytest.mark.also_copied
def test_a_fork_has_the_same_files_and_goes_its_own_way(user, repo):
    user.sh("head -c 4M /dev/urandom > big && git add big && git commit -qm big")
    user.inside(
        user.new("--name", "ws"), "rm -r docs numbers.txt; mkdir docs; touch docs/new", "--keep"
    )
    user.inside(
        "ws", "mkdir out; echo 1 | tee out/built unkept ~/tool; git commit -qm inside numbers.txt"
    )
    look = "find . ~ -path ./.git -prune -o -printf '%p %y %m\\n' | sort; git log --format=%s"
    assert user.paddock("fork", "--name", "copy").stdout == "copy\n"
    assert user.inside("copy", look) == user.inside("ws", look)
    assert user.draft("copy") == user.draft("ws")
    assert (held(user, "copy") < 1 << 20) == (user.files == "layers")

    user.inside("copy", "echo 2 | tee out/built ~/tool src/main.py", "--keep")
    assert user.inside("ws", "cat out/built ~/tool") == "1\n1\n"
    assert "already a workspace" in user.refused("fork", "ws", "--name", "copy")
    user.paddock("rm", "ws", "--force")
    user.paddock("engine", "stop")
    user.paddock("gc")
    third = user.paddock("fork", "copy").stdout.strip()
    user.paddock("keep", third)
    assert user.draft(third) == user.draft("copy") | {"unkept": "added"}
    user.paddock("apply", third)
    assert user.sh("cat src/main.py; ls docs") == "2\nnew\n"


def test_undo_takes_turns_back_and_leaves_other_work(user, repo, model):
    user.new("--name", "ws")
    assert "no turn to take back" in user.refused("undo")
    turn(user, model, "sed -i s/^1$/one/ numbers.txt")
    turn(user, model, "sed -i s/^10$/ten/ numbers.txt; rm docs/guide.md; touch two")
    user.inside("ws", "touch by-hand", "--keep")
    user.inside("ws", "sed -i s/^20$/unkept/ numbers.txt")
    patch = user.paddock("diff", "--turn", "2").stdout
    assert "+ten" in patch and "+one" not in patch and "by-hand" not in patch
    assert [file["path"] for file in user.json("diff", "--turn", "1")["files"]] == ["numbers.txt"]
    assert "no turn 3" in user.refused("diff", "--turn", "3")

    user.paddock("gc")
    assert "Took back turn 2" in user.paddock("undo").stdout
    assert user.draft("ws") == {"by-hand": "added", "numbers.txt": "modified"}
    look = "grep '[a-z]' numbers.txt; ls docs; test ! -e two"
    assert user.inside("ws", look).split() == ["one", "unkept", "guide.md"]
    assert "unkept" not in user.paddock("diff").stdout

    user.inside("ws", "sed -i s/one/uno/ numbers.txt")
    assert "numbers.txt has been changed since" in user.refused("undo")
    user.inside("ws", "sed -i s/uno/one/ numbers.txt")
    user.paddock("undo")
    assert user.draft("ws") == {"by-hand": "added"}
    user.paddock("agent", "-w", "ws", "Hello")
    assert "sed -i" not in json.dumps(model.requests[-1].body["messages"])
    assert [each["undone"] for each in user.json("status")["turns"]] == [True, True, False]


def test_undo_gives_back_the_unkept_work_that_a_turn_built_on(user, repo, model):
    user.new("--name", "ws")
    user.inside("ws", "echo mine | tee notes doomed apart; sed -i s/^1$/mine/ numbers.txt")
    turn(user, model, "echo agent | tee -a notes numbers.txt; rm doomed")
    user.inside("ws", "echo later >> apart")
    user.paddock("undo")
    assert user.draft("ws") == {}
    look = "cat notes doomed apart; grep '[a-z]' numbers.txt"
    assert user.inside("ws", look).split() == ["mine", "mine", "mine", "later", "mine"]


@pytest.mark.parametrize("between", [[], ["keep"], ["agent", "-w", "ws", "Hello"], ["fork"]])
def test_undo_takes_back_a_turn_that_was_cut(user, repo, model, between):
    model.script["Work"] = [bash("touch half"), Reply("Thinking aloud", hold=threading.Event())]
    model.script["Hello"] = [Reply("Hello.")]
    agent = user.start("paddock", "agent", "--name", "ws", "Work")
    read_until(agent.stdout.fileno(), b"Thinking aloud")
    assert "at work" in user.refused("undo") and "at work" in user.refused("fork")
    user.kill_engine()
    said = user.paddock(*between).stdout if between else ""
    name = said.strip() if between == ["fork"] else "ws"
    assert user.draft(name) == ({"half": "added"} if between else {})
    for _ in user.json("status", name)["turns"]:
        user.paddock("undo", name)
    user.inside(name, "test ! -e half")
    user.paddock("rm", name)


def test_a_fork_is_of_one_moment_while_a_command_runs(user, repo):
    churn = "echo ready; while :; do mkdir t; touch t/{1..200}; rm -r t; done"
    command = user.start("paddock", "exec", user.new("--name", "ws"), "bash", "-c", churn)
    read_until(command.stdout.fileno(), b"ready")
    for _ in range(3):
        user.paddock("fork", "ws")
    assert command.poll() is None


def test_twenty_workspaces_give_their_disk_back(user, repo):
    user.inside(user.new("--name", "stays"), "echo mine > mine", "--keep")
    at_first = state_size(user)
    for number in range(20):
        fill = "head -c 1M /dev/urandom > kept; head -c 1M /dev/urandom > ~/own; seq 3000"
        user.inside(user.new("--name", f"w{number}"), fill, "--keep")
    user.paddock("pause", "w0")
    assert held(user, "w0") > 2 << 20 and held(user, "w1") > 2 << 20
    assert "--force" in user.refused("rm", "w0")
    for number in range(20):
        user.paddock("rm", f"w{number}", "--force")
    until(lambda: state_size(user) < at_first + (30 << 20))

    user.paddock("engine", "stop")
    assert user.json("gc")["freed_bytes"] > 20 << 20
    assert state_size(user) < at_first + (1 << 20)
    user.sh(f"git fsck; for each in {user.state}/repos/*/*.git; do git -C $each fsck; done")
    assert "+mine" in user.paddock("diff", "stays").stdout
    user.inside("stays", "git fsck")
    user.paddock("rm", "stays", "--force")
    user.paddock("gc")
    assert user.leftovers() == []
