"""Pausing, resuming, setup, and how a workspace ends."""

import hashlib
import os
import subprocess
import threading

import pytest

from driver import descendants, process_field, read_until, until
from scripted_model import Reply, bash

COUNTER = "i=0; while :; do echo $((i += 1)) >> /tmp/count; sleep 0.01; done"
BACKGROUND = f"nohup bash -c '{COUNTER}' >/dev/null 2>&1 & echo $! > /tmp/pid"


def state(user):
    status = user.json("status", "ws")
    return status["state"], status["sandbox"]


def states(user):
    changes = (event["message"] for event in user.events("ws") if event["type"] == "runtime.state")
    return [message["metadata"]["runtime_state"] for message in changes]


def test_fifty_cycles_keep_every_checksum_and_a_background_process(user, repo):
    user.inside(user.new("--name", "ws"), BACKGROUND)
    sums = ""
    for cycle in range(50):
        data = hashlib.shake_128(bytes([cycle])).digest(1000 * cycle)
        path = ["/workspace", "/home/sandbox", "/tmp"][cycle % 3] + f"/file{cycle}"
        sums += f"{hashlib.sha256(data).hexdigest()}  {path}\n"
        user.inside("ws", f"cat > {path}; kill -0 $(cat /tmp/pid)", input=data)
        assert user.json("pause", "ws")["sandbox"] == "frozen"
        # But for the guest, nothing can run.
        others = descendants(user.engine_pid())[1:]
        assert others and all(process_field(pid, "State")[0] in "TZD" for pid in others)
        if cycle % 2:
            assert user.json("resume", "ws")["state"] == "active"
    user.inside("ws", "sha256sum --check --quiet", input=sums.encode())
    goes_on = "n=$(wc -l < /tmp/count); until [ $(wc -l < /tmp/count) -gt $n ]; do :; done"
    numbers = user.inside("ws", f"{goes_on}; cat /tmp/count").split()
    assert numbers == [str(number + 1) for number in range(len(numbers))]
    assert states(user) == ["active"] + ["paused", "active"] * 50


def test_a_shell_does_not_see_its_jobs_frozen(user, repo):
    job = "set -m; sh -c 'until [ -e /tmp/go ]; do sleep 0.01; done'; echo $? > /tmp/status"
    user.write("job.sh", job)
    stopped = "setsid sleep 300 >/dev/null 2>&1 & sleep=$!; until grep -q sleep /proc/$sleep/comm; do :; done; kill -STOP $sleep"
    begin = f"nohup bash job.sh >/dev/null 2>&1 & {stopped}; echo $sleep"
    pid = user.inside(user.new("--name", "ws"), begin).strip()
    for _ in range(5):
        user.paddock("pause")
        user.paddock("resume")
    wait = "touch /tmp/go; until [ -s /tmp/status ]; do sleep 0.01; done; cat /tmp/status"
    assert user.inside("ws", f"{wait}; cut -d' ' -f3 /proc/{pid}/stat") == "0\nT\n"


def test_an_idle_workspace_is_frozen_and_then_released_however_it_is_polled(user, repo):
    user.configure(sandbox={"release": 3})
    user.inside(user.new("--name", "ws", "--idle", "0.5"), f"touch unkept; {BACKGROUND}")
    until(lambda: state(user) == ("paused", "frozen"))
    metered = user.json("status")["usage"]["active_ms"]
    until(lambda: state(user) == ("paused", "none"))
    assert user.json("status")["usage"]["active_ms"] == metered >= 500
    until(lambda: not descendants(user.engine_pid()))
    user.inside("ws", "ls unkept; test ! -e /tmp/pid")
    assert user.json("status")["usage"]["active_ms"] > metered


def outlast_a_witness(user):
    """A workspace with the same idle time that begins later, and is paused."""
    witness = user.new("--empty", "--idle", "0.5")
    until(lambda: user.json("status", witness)["state"] == "paused")


def test_a_command_a_turn_and_a_model_call_hold_off_the_pause(user, repo, model):
    user.new("--name", "ws", "--idle", "0.5")
    command = user.start(
        "paddock", "exec", "ws", "sh", "-c", "echo ready; cat", stdin=subprocess.PIPE
    )
    read_until(command.stdout.fileno(), b"ready")
    outlast_a_witness(user)
    assert state(user) == ("active", "running")
    assert "at work in ws" in user.refused("pause", "ws")
    command.stdin.close()

    model.script["Work"] = [Reply("Thinking aloud", hold=threading.Event())]
    agent = user.start("paddock", "agent", "-w", "ws", "Work")
    read_until(agent.stdout.fileno(), b"Thinking aloud")
    outlast_a_witness(user)
    assert state(user) == ("active", "running")
    user.paddock("stop", "ws")

    hold = threading.Event()
    model.script["Slow"] = [Reply("Hm", hold=hold)]
    body = '{"model": "o3", "stream": true, "messages": [{"role": "user", "content": "Slow"}]}'
    call = (
        f"curl -sN -d '{body}' -H \"x-api-key: $ANTHROPIC_API_KEY\" $ANTHROPIC_BASE_URL/v1/messages"
    )
    user.inside("ws", f"{call} > answer & until grep -qs Hm answer; do sleep 0.01; done")
    outlast_a_witness(user)
    assert state(user) == ("active", "running")
    hold.set()
    until(lambda: state(user) == ("paused", "frozen"))
    # The agent's own process was frozen too, and goes on.
    model.script["Again"] = [Reply("Still here.")]
    assert "Still here." in user.paddock("agent", "-w", "ws", "Again").stdout
    assert [event["type"] for event in user.events("ws")].count("session.started") == 1


@pytest.mark.also_root
def test_setup_runs_first_and_stays_out_of_the_draft(user, repo):
    setup = ["--setup", "echo one > made", "--setup", "cat; echo two >> made"]
    assert user.throwaway("cat made", *setup) == "one\ntwo\n"
    user.new("--name", "ws", *setup)
    user.paddock("engine", "stop")
    assert user.inside("ws", "cat made; touch new", "--keep") == "one\ntwo\n"
    assert user.draft("ws") == {"new": "added"}
    assert [note["exit_status"] for note in user.notes("ws", "command.ended")] == [0, 0, 0]


def test_a_failing_setup_says_why_and_can_be_retried(user, repo, site):
    setup = f"touch half; curl -sS http://{site.name}/ > fetched"
    said = user.refused("new", "--name", "ws", "--setup", setup)
    assert "status 6" in said and f"paddock allow ws {site.name}" in said
    assert "paddock retry ws" in said
    user.paddock("engine", "stop")
    assert state(user) == ("error", "none") and "status 6" in user.json("status")["error_message"]
    assert "paddock retry ws" in user.refused("exec", "ws", "true", status=125)
    assert "status 6" in user.refused("retry")
    user.paddock("allow", "ws", site.name)
    assert user.json("retry")["error_message"] is None
    assert user.inside("ws", "cat fetched") == "hello\n"
    assert states(user) == ["error", "starting", "error", "starting", "active"]
    assert "has not failed" in user.refused("retry")


def test_a_setup_that_hangs_is_ended(user, repo):
    user.configure(limits={"setup": 1})
    said = user.refused("new", "--name", "ws", "--setup", "touch half; yes")
    assert "more than the 1 seconds" in said
    user.configure(limits={"setup": 600})
    user.paddock("retry", "--setup", "test ! -e half")
    assert "status 9" in user.refused("run", "--setup", "exit 9", "--", "true", status=125)

    waiting = user.start("paddock", "new", "--name", "slow", "--setup", "sleep 300")
    until(lambda: len(user.json("ls")) == 2 and user.notes("slow", "command.started"))
    command = user.start("paddock", "exec", "slow", "true")
    user.paddock("rm", "slow", "--force")
    assert command.wait() == 125
    assert waiting.wait() == 1 and len(user.json("ls")) == 1


@pytest.mark.also_root
def test_dir_names_the_projects_folder(user, repo):
    user.write("../data/fact", "fact\n")
    user.new("--name", "ws", "--dir", "app", "--mount", "../data:/workspace/app/data")
    script = "pwd; git status --short; cat data/fact; git mv docs manual; touch new"
    assert user.inside("ws", script, "--keep") == "/workspace/app\nfact\n"
    assert user.draft("ws") == {"manual/guide.md": "renamed", "new": "added"}
    user.paddock("drop", "ws", "/workspace/app/new")
    user.paddock("cp", "ws:manual/guide.md", "copied")
    user.inside("ws", "test ! -e new")


def test_push_on_exit_pushes_or_keeps_the_draft(user, repo):
    user.sh("git clone -q --bare . ../remote.git")
    user.new("--name", "ws", "--repo", f"file://{user.home}/remote.git", "--push-on-exit")
    user.inside("ws", "touch new", "--keep")
    hook = user.home / "remote.git/hooks/pre-receive"
    user.write(hook, "#!/bin/sh\necho Not today\nexit 1\n", "755")
    said = user.paddock("rm", "ws", status=1).stderr
    assert "the draft is kept" in said and "Not today" in said
    assert states(user)[-2:] == ["dying", "paused"] and user.draft("ws") == {"new": "added"}
    hook.unlink()
    assert "to paddock/ws" in user.paddock("rm", "ws").stdout
    assert user.sh("git -C ../remote.git diff --name-only main paddock/ws") == "new\n"
    assert user.json("ls") == []


def test_a_draft_that_breaks_the_setup_can_still_be_mended(user, repo, model):
    model.script["Break"] = [bash("echo 'def (' > src/main.py")]
    setup = ["--per-message", "--setup", "python3 src/main.py"]
    user.paddock("agent", "--name", "ws", *setup, "Break")
    user.paddock("undo")
    assert "not fully set up" in user.notes("ws", "notice")[-1]["text"]
    assert user.draft("ws") == {}


def test_threads_that_outlive_their_first_are_frozen_too(user, repo):
    program = """
import ctypes, threading, time
threading.Thread(target=time.sleep, args=[300]).start()
ctypes.CDLL(None).pthread_exit(0)
"""
    user.write("threads.py", program)
    begin = "nohup python3 threads.py >/dev/null 2>&1 & until grep -q zombie /proc/$!/status; do :; done"
    user.inside(user.new("--name", "ws"), begin)
    user.paddock("pause")
    (pid,) = descendants(user.engine_pid())[1:]
    states = {process_field(thread, "State")[0] for thread in os.listdir(f"/proc/{pid}/task")}
    assert states == {"Z", "T"}
