"""The engine is killed, and readers stall or come back."""

import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from driver import descendants, read_until, until
from scripted_model import Reply, bash

ROUNDS = 12


class Worker:
    """Goes through its operations until one fails, and remembers what was acknowledged."""

    def __init__(self, user, model, name):
        self.user, self.model, self.name = user, model, name
        self.files, self.prompts, self.forks, self.count = set(), [], [], 0
        user.new("--name", name)

    def succeeds(self, *arguments):
        command = self.user.start("paddock", *arguments)
        command.communicate()
        return command.returncode == 0

    def step(self, kind):
        self.count += 1
        new = f"{self.name}-{self.count}"
        self.model.script[f"Make {new}."] = [bash(f"touch {new}")]
        arguments, record = {
            "turn": (["agent", "-w", self.name, f"Make {new}."], self.prompts),
            "keep": (["exec", self.name, "--keep", "touch", new], []),
            "fork": (["fork", self.name, "--name", new], self.forks),
            "pause": (["pause", self.name], []),
        }[kind]
        if not self.succeeds(*arguments):
            return False
        record.append(new)
        self.files |= {new} if kind in ("turn", "keep") else set()
        return True

    def work(self, kinds, killed):
        return all(not killed.is_set() and self.step(kind) for kind in kinds)


def test_killing_the_engine_at_random_loses_nothing_acknowledged(user, repo, model):
    dice = random.Random(4)
    workers = [Worker(user, model, name) for name in ("a", "b")]
    for worker in workers:
        assert worker.step("turn")
    for _ in range(ROUNDS):
        killed = threading.Event()
        with ThreadPoolExecutor() as pool:
            working = []
            for worker in workers:
                kinds = dice.choices(["turn", "keep", "fork", "pause"], [3, 4, 1, 2], k=50)
                working.append(pool.submit(worker.work, kinds, killed))
            time.sleep(dice.uniform(0, 1.5))  # This is the moment, and no wait for anything.
            killed.set()
            user.kill_engine()
        for each in working:
            each.result()  # Or its exception would pass unseen.
        # A command that was only beginning has started the next engine.
        user.paddock("engine", "stop")
        rows = {row["workspace_name"]: row for row in user.json("ls")}
        assert {(row["state"], row["working"]) for row in rows.values()} == {("paused", False)}
        assert not descendants(user.engine_pid())
        for worker in workers:
            assert worker.files <= set(user.draft(worker.name)) and set(worker.forks) <= set(rows)
        kept = {f"sandboxes/{row['workspace_id']}" for row in rows.values()}
        until(lambda kept=kept: {n for n in user.leftovers() if not n.startswith("repos")} == kept)

    for worker in workers:
        assert worker.step("turn")
        told = json.dumps(model.requests[-1].body["messages"])
        assert [new for new in worker.prompts if f"Make {new}." not in told] == []
        assert worker.files <= set(user.inside(worker.name, "ls").split())
        events = user.events(worker.name)
        assert [e["message"]["sequence"] for e in events] == list(range(1, len(events) + 1))
        marks = [e["type"] for e in events if e["type"] in ("user.prompt", "turn.ended")]
        assert "user.prompt user.prompt" not in " ".join(marks)


def test_a_stalled_reader_delays_no_other_and_one_that_returns_misses_nothing(user, repo, model):
    lines = [f"{number:0200}" for number in range(3000)]  # Far more than pipes and sockets hold.
    model.script["Count"] = [Reply(" ".join(lines))]
    user.new("--name", "ws")

    def follow(after):
        return user.start("paddock", "events", "ws", "--json", "--follow", "--after", str(after))

    stalled, reader = follow(0), follow(0)
    agent = user.start("paddock", "agent", "-w", "ws", "Count")  # Nobody reads this one either.
    seen = [json.loads(reader.stdout.readline()) for _ in range(500)]
    reader.kill()
    until(lambda: not user.json("status", "ws")["working"])
    assert stalled.poll() is None and agent.poll() is None
    user.kill_engine()

    reader = follow(seen[-1]["message"]["sequence"])
    while seen[-1]["type"] != "turn.ended":
        seen.append(json.loads(reader.stdout.readline()))
    assert [event["message"]["sequence"] for event in seen] == list(range(1, len(seen) + 1))
    assert "".join(event["message"].get("delta", "") for event in seen).split() == lines
    user.paddock("agent", "-w", "ws", "Again")
    assert lines[-1] in json.dumps(model.requests[-1].body["messages"])


@pytest.mark.parametrize(
    "harness", ["claude-code", "codex", pytest.param("opencode", marks=pytest.mark.only_full)]
)
def test_a_first_turn_that_is_cut_is_continued(user, repo, model, both_keys, harness):
    model.script["Work"] = [bash("touch half"), Reply("Thinking aloud", hold=threading.Event())]
    model.script["Onward"] = [Reply("Done.")]
    agent = user.start("paddock", "agent", "--name", "ws", "--harness", harness, "Work")
    read_until(agent.stdout.fileno(), b"Thinking aloud")
    queued = user.start("paddock", "agent", "-w", "ws", "Never")
    read_until(queued.stdout.fileno(), b"queued")
    user.kill_engine()
    ending = next(event for event in user.events("ws") if event["type"] == "turn.ended")
    assert ending["message"]["metadata"]["turn_number"] == 1
    user.paddock("agent", "-w", "ws", "Onward")
    assert "touch half" in json.dumps(model.requests[-1].body)
    user.paddock("engine", "stop")
    assert user.paddock("events", "ws").stdout.count("1 queued message was not sent") == 1


def test_a_check_that_is_cut_in_a_paused_workspace_has_an_end(user):
    user.new("--empty", "--name", "ws", "--check", "sleep 300")
    user.paddock("pause", "ws")
    user.start("paddock", "verify", "ws")
    until(lambda: user.notes("ws", "command.started"))
    user.kill_engine()
    ended = user.notes("ws", "command.ended")
    assert [(each["role"], each["exit_status"]) for each in ended] == [("check", None)]


def test_a_workspace_that_never_started_leaves_nothing_pinned(user, repo):
    user.new("--name", "stays")
    user.sh("head -c 4M /dev/urandom > big")
    user.start("paddock", "new", "--name", "ws", "--setup", "sleep 300")
    until(lambda: len(user.json("ls")) == 2 and user.notes("ws", "command.started"))
    user.kill_engine()
    user.paddock("gc")
    assert int(user.sh(f"du -sB1 {user.state}/repos").split()[0]) < 2 << 20
