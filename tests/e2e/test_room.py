"""The limits on sandboxes at once, and the queue for them."""

import json
import shutil
import signal
import subprocess
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from driver import PATIENCE, read_until, until
from images import tar
from scripted_model import Reply, bash, write
from server import frames
from test_repair import REPAIR

pytestmark = pytest.mark.only(files="layers", streams="pass")
W = "/v1/workspaces"
FOREVER = {"argv": ["sleep", "500"]}


class Call:
    """A request that has been sent, and whose answer is read later."""

    def __init__(self, client, path, body=None, **headers):
        self.connection = client.server.connect()
        self.connection.request("POST", path, json.dumps(body or {}), client.headers | headers)

    def answer(self, status=200):
        with self.connection.getresponse() as response:
            body = json.loads(response.read())
        self.hang_up()
        assert response.status == status, body
        return body

    def hang_up(self):
        self.connection.close()


@pytest.fixture
def call():
    calls = []
    yield lambda *arguments, **headers: calls.append(Call(*arguments, **headers)) or calls[-1]
    for each in calls:
        each.hang_up()


@pytest.fixture
def run(call):
    """Begins a throw-away that lasts until it is hung up on, and sees it placed or queued."""

    def begin(client):
        before = len(mine(client, "places") + mine(client, "waiting"))
        begun = call(client, "/v1/run", FOREVER | {"empty": True})
        until(lambda: len(mine(client, "places") + mine(client, "waiting")) > before)
        return begun

    return begin


def mine(client, part):
    name = client.get("/v1/me")["user"]
    return [each for each in client.get("/v1/queue")[part] if each["user"] == name]


def standing(client):
    return [(each["limit"], each["position"]) for each in mine(client, "waiting")]


def states(client):
    return {each["workspace_name"]: each["state"] for each in client.get("/v1/queue")["places"]}


def notes(client, workspace):
    events = client.stream("GET", f"{W}/{workspace}/events?follow=false")
    found = (frame["data"]["message"].get("metadata", {}) for frame in events)
    return [each for each in found if each.get("kind", "").startswith("room.")]


def occupy(user, *workspace):
    """A command of the operator's that holds a place until it is ended."""
    verb = ["exec", *workspace] if workspace else ["run", "--empty"]
    process = user.start("paddock", *verb, "--", "sh", "-c", "echo in; exec sleep 500")
    read_until(process.stdout.fileno(), b"in")
    return process


def told(process, text):
    return read_until(process.stderr.fileno(), text.encode()).decode()


def test_the_small_preset_binds_people_and_teams_and_not_the_operator(user, server, run):
    user.configure(room={"preset": "small"})
    ann, bob, cat = (server.person(name, team="ours") for name in ("ann", "bob", "cat"))
    dan = server.person("dan", team="theirs")
    first, second = run(ann), run(ann)
    assert standing(ann) == [("person", 1)]
    run(bob), run(cat), run(dan)
    assert (standing(bob), standing(cat), standing(dan)) == ([], [("team", 1)], [])
    for _ in range(3):
        run(server.operator)
    assert not standing(server.operator)

    seen = dan.get("/v1/queue")
    assert [each["user"] for each in seen["places"]] == ["dan"] and not seen["waiting"]
    assert (seen["rooms"][0]["person"], seen["rooms"][0]["team"]) == (1, 2)
    metrics = server.operator.send("GET", "/metrics").body.decode()
    assert 'paddock_room_taken{room="work"} 6\n' in metrics
    assert 'paddock_room_waiting{room="work"} 2\n' in metrics
    listed = user.paddock("queue", "--team", "ours").stdout.splitlines()
    assert listed[2].split()[:5] == ["work", "-", "cat", "team", "1"]

    first.hang_up()
    until(lambda: not standing(cat), "the turn of the one who has had none")
    assert standing(ann) == [("team", 1)]
    second.hang_up()
    until(lambda: not standing(ann))


@pytest.mark.concurrent
def test_teams_take_turns_for_the_machine(user, server, run):
    user.configure(room={"sandboxes": 1, "waiting": 2})
    ann, bob = server.person("ann", team="ours"), server.person("bob", team="ours")
    dan = server.person("dan", team="theirs")
    calls = [run(each) for each in (ann, ann, ann, bob, dan, dan)]
    refusal = ann.post("/v1/run", {"empty": True, "argv": ["true"]}, status=429)
    assert refusal["code"] == "TOO_MANY" and "you have 2 waiting" in refusal["detail"]
    positions = [[position for _, position in standing(each)] for each in (ann, bob, dan)]
    assert positions == [[4, 5], [2], [1, 3]]
    for ending, following in (0, dan), (4, bob), (3, dan), (5, ann):
        assert not mine(following, "places")
        calls[ending].hang_up()
        until(lambda who=following: mine(who, "places"))
    assert standing(ann) == [("machine", 1)]
    user.configure(room={"sandboxes": 2})
    assert not standing(ann)


@pytest.mark.concurrent
def test_an_idle_workspace_is_frozen_for_its_owners_next_and_queues_again(user, server, call):
    user.configure(room={"preset": "small", "grace": 0})
    ann = server.person("ann", team="ours")
    ann.new("one")
    ann.inside("one", "echo kept > /tmp/note; sleep 500 >/dev/null 2>&1 & echo $! > /tmp/pid")
    ann.post(f"{W}/one/fork", {"name": "two"})
    assert states(ann) == {"one": "frozen", "two": "idle"}
    assert [each["released"] for each in notes(ann, "one")] == [False]

    busy = call(ann, f"{W}/two/exec", FOREVER)
    until(lambda: states(ann)["two"] == "busy")
    script = {"argv": ["sh", "-ec", "kill -0 $(cat /tmp/pid); cat /tmp/note"]}
    both = [call(ann, f"{W}/one/exec", script) for _ in range(2)]
    until(lambda: sum(each["kind"] == "room.queued" for each in notes(ann, "one")) >= 2)
    status = ann.get(f"{W}/one")
    assert (status["state"], status["queue"]["position"]) == ("paused", 1)
    assert status["queue"]["text"].endswith("one person may have 1 working sandbox at once.")
    busy.hang_up()
    assert [each.answer()["stdout"] for each in both] == ["kept\n"] * 2
    assert states(ann) == {"one": "idle", "two": "frozen"}
    assert ann.get(f"{W}/one")["queue"] is None
    assert notes(ann, "one")[-1]["kind"] == "room.entered"


def test_a_full_machine_releases_an_idle_workspace_after_its_grace(user, server):
    user.configure(room={"sandboxes": 1, "grace": 600})
    ann, dan = server.person("ann", team="ours"), server.person("dan", team="theirs")
    ann.new("one")
    ann.inside("one", "echo unkept > note")
    dan.post(f"{W}/create", {"name": "other"})
    with dan.open("GET", f"{W}/other/events") as response:
        stream = (frame["data"]["message"]["metadata"] for frame in frames(response))
        said = next(each for each in stream if "kind" in each)
        assert (said["kind"], said["limit"], said["position"]) == ("room.queued", "machine", 1)
        assert ann.get(f"{W}/one")["sandbox"] == "running"
        user.configure(room={"grace": 0})
        assert ann.get(W)
        assert next(each for each in stream if "runtime_state" in each)["runtime_state"] == "active"
    assert ann.get(f"{W}/one")["sandbox"] == "none"
    assert [each["released"] for each in notes(ann, "one")] == [True]
    assert ann.inside("one", "cat note") == "unkept\n"


def test_the_operator_is_left_alone_unless_a_size_is_set(user, server, run):
    user.configure(limits={"memory": "1000G"}, room={"grace": 0})
    names = [user.new("--empty") for _ in range(5)]
    ann = server.person("ann", team="ours")
    assert ann.get("/v1/queue")["rooms"][0]["machine"] == 4
    for _ in range(3):
        run(ann)
    assert not standing(ann)
    holder = occupy(user, names[0])
    run(ann)
    assert standing(ann) == [("machine", 1)]
    assert user.throwaway("echo at once", "--empty") == "at once\n"
    holder.terminate()
    until(lambda: not standing(ann))
    assert {each["sandbox"] for each in user.json("ls")} == {"running"}


def test_the_command_line_shows_its_place_and_ctrl_c_leaves(user):
    user.configure(room={"sandboxes": 1, "grace": 0})
    user.new("--empty", "--name", "ws")
    holder = occupy(user)
    waiting = []
    for argv in "run --empty -- true", "new --empty --name late", "exec ws -- echo hi", "resume ws":
        waiting.append(user.start("paddock", *argv.split()))
        said = told(waiting[-1], "at once.\n")
        assert said == (
            f"paddock: Number {len(waiting)} in the queue: "
            "this machine holds 1 working sandbox at once.\n"
        )
    assert "Queued:     Number 3 in the queue" in user.paddock("status", "ws").stdout
    rows = [line.split() for line in user.paddock("ls").stdout.splitlines()[1:]]
    assert {row[0]: row[2] for row in rows} == {"ws": "queue:3", "late": "queue:2"}

    for process, status in (waiting[0], 130), (waiting[1], -signal.SIGINT):
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == status
    told(waiting[2], "Number 1 in")
    until(lambda: [each["workspace_name"] for each in user.json("ls")] == ["ws"])
    holder.terminate()
    assert waiting[2].communicate(timeout=PATIENCE)[0] == b"hi\n"
    assert waiting[3].wait(PATIENCE) == 0
    history = user.paddock("events", "ws").stdout
    assert all(text in history for text in ("gave its place", "Number 3 in", "Got a place after"))


@pytest.mark.concurrent
def test_stop_rm_and_the_engines_end_take_work_out_of_the_queue(user):
    user.configure(room={"sandboxes": 1, "grace": 0})
    user.new("--empty", "--name", "ws")
    occupy(user)

    def ended_by(waiter, *ender):
        process = user.start("paddock", *waiter.split())
        told(process, "at once.\n")
        user.paddock(*ender)
        said = process.communicate(timeout=PATIENCE)[1].decode()
        assert process.returncode in (1, 125), said
        return said

    assert "stopped while it waited" in ended_by("exec ws -- true", "stop", "ws")
    assert len(user.notes("ws", "room.left")) == 1
    assert "stopped while it waited" in ended_by("new --empty --name late", "stop", "late")
    assert "paddock retry late" in user.refused("resume", "late")
    ended_by("retry late", "rm", "late", "--force")
    ended_by("new --empty --name late", "rm", "late")
    assert "stopped while it waited" in ended_by("exec ws -- true", "rm", "ws")
    assert user.json("ls") == [] and user.json("queue")["waiting"] == []
    assert "the engine was stopped" in ended_by("new --empty", "engine", "stop")
    assert user.json("ls") == []


@pytest.mark.concurrent
def test_a_message_shows_its_place_once_and_can_be_stopped(user, repo, model):
    user.configure(room={"sandboxes": 1, "grace": 0}, agent={"harness": "builtin"})
    model.script["go"] = [bash("echo made > made.txt"), Reply("Done.")]
    user.write("attached.txt", "text")
    holder = occupy(user)
    lazy = user.start("paddock", "agent", "--name", "ws", "go")
    told(lazy, "Number 1 in")
    assert user.json("stop", "ws")["stopped"] == 1
    assert b"Stopped." in lazy.communicate(timeout=PATIENCE)[0]

    model.script["again"] = [Reply("Seen.")]
    early = user.start("paddock", "agent", "-w", "ws", "--attach", "attached.txt", "again")
    told(early, "at once.\n")
    holder.terminate()
    output, rest = early.communicate(timeout=PATIENCE)
    assert early.returncode == 0 and b"Seen." in output and b"queue" not in output + rest


def test_a_model_call_holds_the_place(user, model):
    user.configure(room={"sandboxes": 1, "grace": 0})
    hold = threading.Event()
    model.script["wait"] = [Reply("Done.", hold=hold)]
    request = {"model": "claude-opus-5", "max_tokens": 9, "stream": True}
    body = json.dumps(request | {"messages": [{"role": "user", "content": "wait"}]})
    ask = f"""curl -sN "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $ANTHROPIC_API_KEY" \
        -H 'content-type: application/json' -d '{body}' >answer 2>&1 &"""
    user.inside(user.new("--empty", "--name", "ws"), ask)
    until(lambda: model.requests)
    waiter = user.start("paddock", "run", "--empty", "--", "true")
    told(waiter, "Number 1 in")
    assert user.json("status", "ws")["sandbox"] == "running"
    hold.set()
    assert waiter.wait(PATIENCE) == 0


def test_one_place_is_enough_for_a_build_a_check_a_repair_and_fresh_sandboxes(user, repo, model):
    sizes = dict.fromkeys(["sandboxes", "builds", "checks"], 1)
    user.configure(room=sizes | {"grace": 0}, agent={"harness": "builtin"})
    model.script["Work"] = [bash("touch began"), write("wrong", "")]
    model.script[REPAIR] = [bash("true"), write("good", ""), Reply("", "verify")]
    model.decide("repair")
    proof = ["--setup", "mkdir out", "--check", "test -d out -a -f good"]
    said = user.paddock("agent", "--name", "ws", "--per-message", *proof, "Work").stdout
    assert "Repair 1 of 2" in said and "Check: passed" in said
    user.verify("ws", "passed", "--cold")
    until(lambda: user.json("queue")["places"] == [])


def test_checks_have_a_room_of_their_own(user, server, call):
    user.configure(room={"preset": "small", "grace": 0, "waiting": 1})
    ann = server.person("ann", team="ours")
    ann.new("slow", check=["sleep 500"])
    slow = call(ann, f"{W}/slow/verify")
    until(lambda: [each for each in mine(ann, "places") if each["room"] == "check"])
    for name in "quick", "extra":
        ann.new(name, check=["true"])
    call(ann, f"{W}/extra/exec", FOREVER)
    until(lambda: states(ann)["extra"] == "busy")

    quick = call(ann, f"{W}/quick/verify")
    assert until(lambda: ann.get(f"{W}/quick")["queue"])["room"] == "check"
    assert ann.post(f"{W}/extra/verify")["check"]["obstacle"]["cause"] == "room"
    assert ann.post(f"{W}/quick/cancel")["stopped"] == 1
    assert quick.answer()["check"]["obstacle"]["cause"] == "stopped"
    quick = call(ann, f"{W}/quick/verify")
    until(lambda: standing(ann))
    ann.post(f"{W}/slow/cancel")
    assert slow.answer()["check"]["result"] == "inconclusive"
    assert quick.answer()["check"]["result"] == "passed"


def test_images_are_made_in_a_room_of_their_own(user):
    user.configure(room={"sandboxes": 1, "builds": 1})
    busybox = Path(shutil.which("busybox")).read_bytes()
    archive = tar({"bin/busybox": busybox, "bin/sh": (tarfile.SYMTYPE, "busybox")})
    user.write("image.tar", archive)
    occupy(user)
    first = user.start("paddock", "image", "import", "one", "-", stdin=subprocess.PIPE)
    until(lambda: "build" in [each["room"] for each in user.json("queue")["places"]])
    second = user.start("paddock", "image", "import", "two", "image.tar")
    told(second, "this machine holds 1 build at once.")
    first.communicate(archive, PATIENCE)
    assert (first.returncode, second.wait(PATIENCE)) == (0, 0)


def test_a_resized_window_stays_in_the_queue(user, server, run):
    user.configure(room={"person": 1})
    ann = server.person("ann", team="ours")
    holder = run(ann)
    with ann.websocket("/v1/run", empty="true", argv="true") as socket:
        assert json.loads(socket.recv())["event"]["message"]["metadata"]["position"] == 1
        socket.send(json.dumps({"resize": {"rows": 30, "columns": 90}}))
        assert standing(ann) == [("person", 1)]
        holder.hang_up()
        assert json.loads(socket.recv())["result"]["exit_status"] == 0


def test_a_team_has_only_so_many_workspaces(user, server):
    user.configure(room={"workspaces": 1})
    ann = server.person("ann")
    user.new("--empty")
    user.new("--empty")
    ann.new("one")
    assert "may have 1" in ann.post(f"{W}/create", {"empty": True}, status=429)["detail"]
    ann.post(f"{W}/one/fork", status=429)
    ann.call("DELETE", f"{W}/one")
    ann.new("two")


@pytest.mark.concurrent
def test_a_crowd_is_all_served_within_the_limits_and_loses_no_file(user, server):
    user.configure(room={"preset": "small", "sandboxes": 2, "grace": 0})
    people = [server.person(f"p{number}", team=f"t{number % 2}") for number in range(3)]

    def work(job):
        client, name = people[job % 3], f"w{job}"
        client.post("/v1/workspaces/create", {"name": name})
        for step in range(3):
            client.inside(name, f"echo {step} >> steps")
            metrics = server.operator.send("GET", "/metrics").body.decode()
            assert int(metrics.split('room_taken{room="work"} ')[1].split()[0]) <= 2
        return client.inside(name, "cat steps")

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(work, range(6))) == {"0\n1\n2\n"}
