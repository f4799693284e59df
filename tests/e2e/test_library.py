"""libpaddock: through a program that is steered call by call, and through its examples."""

import json
import os
import random
import re
import signal
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from driver import KEY, TOP, descendants, is_running, process_field, until
from git_server import TOKEN, files_holding
from images import bring, tar
from library import Client, Program, Refusal, compile_c
from manual import blocks
from scripted_model import Reply, bash, write
from server import Server

pytest_plugins = ["git_fixtures", "remote_fixtures"]
pytestmark = pytest.mark.only(files="layers", streams="pass")
slow = pytest.mark.only_full
MIB = 1 << 20


@pytest.fixture(scope="session")
def built(installation):
    """Compiles a source once, into a folder that any user can read."""
    folder = installation.new_folder()

    def build(source):
        program = folder / Path(source).stem
        return program if program.exists() else compile_c(installation, TOP / source, program)

    return build


@pytest.fixture
def launch(user, built):
    user.configure(agent={"harness": "builtin"})

    def start(*habits, who=user, **options):
        return Program(who, built("tests/e2e/library_driver.c"), *habits, **options)

    return start


@pytest.fixture
def program(launch, model):
    program = launch("reaps")
    yield program
    program.finish()


@pytest.fixture(params=["here", "served"])
def someone(request, user, model, host):
    """The user, or a member who calls the user's server from another machine."""
    user.configure(agent={"harness": "builtin"}, network={"internal": host.authority})
    del user.env["PADDOCK_GIT_TOKEN"]
    if request.param == "served":
        return request.getfixturevalue("dev")
    request.getfixturevalue("repo")
    return user


def refused(code, words):
    return pytest.raises(Refusal, match=f"(?s)^{code}: .*{re.escape(words)}")


def processes_in(folder):
    """Every paddockd whose state is under that folder."""
    found = subprocess.run(["pgrep", "-f", f"paddockd .*{folder}"], stdout=subprocess.PIPE)
    return [int(pid) for pid in found.stdout.split()]


def test_the_header_the_exports_and_the_options_agree(installation):
    header = (TOP / "include/paddock.h").read_text()
    declared = set(re.findall(r"^(?!typedef)\w.*?\b(paddock_\w+)\(", header, re.M))
    listed = set(re.findall(r"(paddock_\w+);", (TOP / "src/client/libpaddock.map").read_text()))
    library = installation.bin.parent / "lib/libpaddock.so"
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    assert declared == listed == set(re.findall(r" T (\w+)@@PADDOCK_0", symbols))
    assert len(symbols.splitlines()) == len(declared) + 1
    dynamic = subprocess.check_output(["readelf", "-d", library], text=True)
    assert "[libpaddock.so.0]" in dynamic and "libcurl" not in dynamic

    strict = ["-pedantic-errors", "-Wall", "-Wextra", "-Werror", "-fsyntax-only"]
    for language, standard in [("c", "c99"), ("c++", "c++98")]:
        argv = ["cc", "-x", language, f"-std={standard}", *strict, TOP / "include/paddock.h"]
        subprocess.run(argv, check=True)

    options = dict(re.findall(r'#define (PADDOCK_\w+) +"(\w+)"', header))
    table = (TOP / "src/client/library/options.c").read_text()
    assert set(re.findall(r"\{(PADDOCK_\w+), AT_", table)) == set(options)
    guide = (TOP / "docs/library.md").read_text()
    assert [name for name in options.values() if f"`{name}`" not in guide] == []


BAD_OPENINGS = [
    ({"colour": "red"}, 'no option "colour"'),
    ({"colour": None}, 'no option "colour"'),
    ({"keep": "yes"}, '"keep" is for paddock_run() or paddock_write(), and not for paddock_open()'),
    ({"workspace": "ws"}, '"workspace" is for paddock_session_new()'),
    ({"engine": "mine"}, '"engine" takes shared, private or temporary'),
    ({"mode": "SHARED"}, '"mode" takes new or shared'),
    ({"empty": "true"}, '"empty" takes yes or no'),
    ({"model": ["a", "b"]}, '"model" was given twice'),
    ({"model": b"\xff"}, '"model" takes text in UTF-8'),
    ({"policy": "[]"}, '"policy" takes a JSON object'),
    ({"secret": KEY}, '"secret" takes NAME=VALUE'),
    ({"empty": "yes", "remote": "."}, '"empty" and "remote" exclude'),
    ({"provider_key": KEY}, '"provider_key" needs'),
    ({"engine": "private"}, 'needs the option "state_folder"'),
    ({"engine": "temporary", "state_folder": "s"}, '"state_folder" cannot go with a temporary'),
    ({"engine": "temporary", "base_url": "http://localhost"}, '"base_url" cannot go'),
    ({"base_url": "localhost"}, '"base_url": a server\'s address'),
    ({"api_key": KEY}, '"api_key" needs the option "base_url"'),
    *(({"max_sandboxes": bad}, "a whole number") for bad in ["0", "-1", "1.5", "", "9" * 30]),
    *(({"timeout": bad}, "seconds") for bad in ["0", "nan", "inf", "0x10", " 1", "1s", "1e99"]),
    ({"budget": "-1"}, "dollars"),
]


def test_bad_options_are_named_and_start_nothing(user, program):
    for options, words in BAD_OPENINGS:
        with refused("INVALID", words) as caught:
            program.open(**options)
        assert KEY not in str(caught.value)
    client = program.open(model=None)
    with refused("INVALID", '"mode" is for paddock_open()'):
        client.session(mode="new")
    with refused("INVALID", '"branch" is for a new workspace'):
        client.session(workspace="ws", branch="b")
    session = client.session()
    for call, words in [
        (lambda: session.do("run", "true", message="m"), '"message" is for paddock_push()'),
        (lambda: session.do("end", discard="1"), '"discard" takes yes or no'),
        (lambda: session.do("send", b"\xff"), "not UTF-8"),
        (lambda: session.do("send"), "the message is NULL"),
        (lambda: client.do("request", "workspace.list", "{"), "not JSON"),
    ]:
        with refused("INVALID", words):
            call()
    with refused("TOO_LARGE", "10 MiB"):
        session.do("write_zeros", "big", 10 * MIB + 1)
    assert client.do("end_all").json == [{}]
    assert session.name is None and user.engine_pid() is None


def test_any_options_are_taken_or_refused_by_name(program):
    names = re.findall(r'#define PADDOCK_\w+ +"(\w+)"', (TOP / "include/paddock.h").read_text())
    pieces = [
        b"yes",
        b"1",
        b"0",
        b".",
        b"e",
        b"-",
        b"=",
        b"{",
        b"}",
        b'"',
        b"%s",
        b"\xff",
        b"shared",
    ]
    chance, client, taken = random.Random(9), program.open(), 0
    for _ in range(400):
        name, value = chance.choice(names), b"".join(chance.choices(pieces, k=chance.randrange(4)))
        try:
            chance.choice([program.open, client.session])(**{name: value}).free()
            taken += 1
        except Refusal as refusal:
            assert re.match(f'INVALID: .*"{name}"', str(refusal))
    assert 100 < taken < 300


@pytest.mark.parametrize("someone", ["here", pytest.param("served", marks=slow)], indirect=True)
def test_a_session_from_its_first_message_to_its_end(someone, launch, model):
    model.script["Fix it"] = [write("a.txt", "one\n", "First I write."), Reply("It is done.")]
    model.script["Again"] = [bash("touch denied.txt"), Reply("No.")]
    program = launch("ignores", who=someone)
    client = program.open(
        name="ws",
        folder_name="app",
        secret=["COLOUR=red", "SHAPE=round"],
        system_prompt="Speak like a pirate.",
        check="test -e a.txt",
        policy=json.dumps({"denied_bash_patterns": ["touch denied*"], "credential_guards": False}),
    )
    assert not program.ask("move", "/", "ANTHROPIC_API_KEY", "changed-since").failed
    session = client.session(secret="COLOUR=blue")

    first, second = session.job("send", "Fix it"), session.job("send", "Again")
    again = second.wait()
    assert first.is_ready()
    events = list(first.events())
    assert first.is_ready()
    reply = first.wait()
    assert "".join(event.text for event in events) == reply.text == "First I write.\n\nIt is done."
    assert {"user.prompt", "item.delta", "turn.ended"} <= {event.type for event in events}
    assert (reply.file_count, reply.path, reply.status) == (1, "a.txt", "added")
    assert reply.check == "passed" and reply.draft == again.draft and again.text == "No."
    assert again.json["session_id"] == reply.json["session_id"]
    assert reply.cost == again.cost > 0
    assert reply.cost * 2 == pytest.approx(again.json["workspace"]["total_cost_usd"])
    assert "like a pirate" in json.dumps(model.requests[0].body)

    done = session.do("run", r"cat; echo $PWD $COLOUR $SHAPE; printf 'a\0b' >&2; exit 7")
    assert (done.text, done.stderr, done.exit_code) == ("/workspace/app blue round\n", "a\0b", 7)
    assert session.do("run", "sleep 600", timeout="0.05").exit_code == 124
    content = bytes(range(256)) * 1000
    assert session.do("write", "/tmp/bytes", content).draft is None
    assert session.do("read", "/tmp/bytes").text.encode(errors="surrogateescape") == content
    with refused("NOT_FOUND", "nothing"):
        session.do("read", "nothing")
    kept = session.do("write", "b.txt", "", keep="yes")
    assert (kept.file_count, kept.check) == (2, "stale")
    assert "+one\n" in session.do("diff").text
    assert session.do("run", "rm a.txt", keep="yes").path == "b.txt"
    assert session.do("verify").check == "failed"

    assert session.do("end").text == "ws keeps a draft that was neither pushed nor applied.\n"
    assert client.sandboxes() == {"ws": "none"}
    with refused("CONFLICT", "has been ended"):
        session.do("diff")
    later = client.session(workspace="ws")
    assert later.do("send", "Hello").json["session_id"] == reply.json["session_id"]
    session.do("end", discard="yes")
    assert "b.txt" in later.do("diff").text
    assert client.do("end_all", discard="yes").text is None and client.sandboxes() == {}
    program.finish()


@slow
def test_an_installed_agent_replies_in_the_same_way(model, program):
    model.script["Fix it"] = [write("/workspace/a.txt", "x", "First."), Reply("Second.")]
    session = program.open(harness="claude-code", empty="yes").session()
    reply = session.do("send", "Fix it")
    assert (reply.text, reply.path) == ("First.\n\nSecond.", "a.txt") and reply.cost > 0
    assert session.do("send", "Again").json["session_id"] == reply.json["session_id"]


@pytest.mark.concurrent
def test_cancelling_at_each_stage(user, model, program):
    hold = threading.Event()
    model.script["Work"] = [write("so-far.txt", "x"), Reply("Thinking", hold=hold)]
    client = program.open(empty="yes", max_sandboxes=1)
    starting = client.session(name="starting", setup="sleep 600").job("start")
    session = client.session(name="ws")
    queued = session.job("run", "true")
    assert (
        "Number 1 in the queue"
        in queued.await_event("room.queued").json["message"]["metadata"]["text"]
    )
    assert not queued.is_ready()
    until(lambda: client.sandboxes().get("starting") == "running")
    for job in (queued, starting):
        with refused("CANCELLED", "cancelled"):
            job.cancel().wait()
    assert client.sandboxes() == {}

    message, behind = session.job("send", "Work"), session.job("send", "Unsent")
    message.await_event("Thinking")
    command = session.job("run", "sleep 600 & touch /tmp/began; wait")
    session.sh("until [ -e /tmp/began ]; do sleep 0.01; done")
    for job in (behind, command, message):
        with refused("CANCELLED", "cancelled"):
            job.cancel().wait()
    until(lambda: "sleep" not in session.sh("cat /proc/[0-9]*/comm || true"), "its child to end")
    assert user.draft("ws") == {"so-far.txt": "added"}
    assert "Unsent" not in json.dumps([request.body for request in model.requests])

    with refused("TIMED_OUT", "after 0.1 seconds"):
        client.session(workspace="ws", timeout="0.1").do("send", "Work")
    running = session.job("run", "sleep 600")
    client.do("end_all", discard="yes")
    with refused("CANCELLED", "cancelled"):
        running.wait()


@pytest.mark.concurrent
def test_shared_sessions_make_one_workspace_between_them(user, model, program):
    model.script["Hi"] = [Reply("Hello.")]
    client = program.open(mode="shared", empty="yes", setup="echo once >> /var/tmp/setup")
    assert client.ask("crowd", "cat /var/tmp/setup").text == "once\n" * 4
    one, other = client.session(empty="yes"), client.session(model="claude-haiku-4-5")
    with refused("CONFLICT", 'gave it another "branch"'):
        client.session(branch="b")
    replies = [job.wait() for job in [one.job("send", "Hi"), other.job("send", "Hi")]]
    assert replies[0].json["session_id"] != replies[1].json["session_id"]
    assert len({request.body["model"] for request in model.requests}) == 2
    one.do("end")
    assert client.sandboxes() == {other.name: "running"}
    stranger = program.open().session(workspace=other.name)
    running = stranger.job("run", "touch /tmp/began; sleep 600")
    other.sh("until [ -e /tmp/began ]; do sleep 0.01; done")
    with refused("CONFLICT", f"{other.name}: a command is running"):
        client.do("end_all")
    running.free()
    client.session().sh("test -e /tmp/began")
    assert client.do("end_all").text is None and client.sandboxes() == {}
    assert client.session().sh("cat /var/tmp/setup") == "once\n"


def most_at_once(user):
    """By the engine's own logs, so the workspaces must still be there."""
    changes = sorted(
        (event["timestamp"], row["workspace_id"], event["message"]["metadata"]["runtime_state"])
        for row in user.json("ls")
        for event in user.events(row["workspace_id"])
        if event["type"] == "runtime.state"
    )
    states, most = {}, 0
    for _, workspace, state in changes:
        states[workspace] = state
        most = max(most, list(states.values()).count("active"))
    return most


@pytest.mark.concurrent
def test_sandboxes_are_bounded_and_idle_ones_give_way(user, program):
    client = program.open(empty="yes", max_sandboxes=2)
    with refused("FAILED", "no luck"):
        client.session(setup="echo no luck; false").do("start")
    assert client.sandboxes() == {}
    sessions = [client.session(name=f"s{i}") for i in range(4)]
    jobs = [each.job("run", f"echo {i} > mine") for i, each in enumerate(sessions)]
    assert [job.wait().exit_code for job in reversed(jobs)] == [0] * 4
    ended = [int(name[1]) for name, sandbox in client.sandboxes().items() if sandbox == "none"]
    assert len(ended) == 2 and sessions[ended[0]].sh("cat mine") == f"{ended[0]}\n"
    assert most_at_once(user) == 2


def test_a_workspace_has_one_place_however_it_is_reached(user, remote, program):
    client = program.open(remote=remote.url, max_sandboxes=1)
    first, second = client.session(branch="b", name="ws"), client.session(workspace="ws")
    waiting = first.job("run", "touch /tmp/first; until [ -e /tmp/second ]; do sleep 0.01; done")
    first.sh("until [ -e /tmp/first ]; do sleep 0.01; done")
    second.sh("touch /tmp/second")
    assert waiting.wait().exit_code == 0
    first.do("end")
    first.free()
    other = client.session(name="other", empty="yes")
    other.do("start")
    assert client.sandboxes() == {"ws": "none", "other": "running"}
    with refused("CONFLICT", "another session works on that branch"):
        client.session(branch="b").do("start")
    other.do("start")
    assert client.sandboxes() == {"ws": "none", "other": "running"}


def test_a_workspace_that_could_not_be_opened_is_left_alone(user, program):
    user.refused("new", "--empty", "--name", "ws", "--setup", "false")
    client = program.open()
    with refused("CONFLICT", "paddock retry"):
        client.session(workspace="ws").do("start")
    client.do("end_all")
    assert list(client.sandboxes()) == ["ws"]


@slow
def test_mapped_folders_an_image_and_a_pull_request(user, remote, base, launch):
    bring(user, tar(base))
    user.sh("mkdir in out; echo mapped > in/x")
    user.write(user.home / "tools/gh", "#!/bin/sh\necho https://a.test/pull/7", "755")
    program = launch(env={"PATH": f"{user.home}/tools:{user.env['PATH']}"})
    client = program.open(remote=remote.url, image="small", mount="in:/in")
    session = client.session(mount="out:/out:rw")
    session.sh("cat /in/x /opt/app/version > /out/y && ! touch /in/y && touch new", keep="yes")
    assert user.sh("cat out/y") == "mapped\none\n"
    request = session.do("push", pull_request="yes").json["push"]["pull_request"]
    assert request["opened"] and request["url"] == "https://a.test/pull/7"
    program.finish()


@slow
@pytest.mark.timeout(900)
def test_two_hundred_tasks_eight_at_a_time(someone, launch, model):
    model.script["Task"] = [write("done.txt", "x"), Reply("Finished.")]
    program = launch(who=someone)
    client = program.open(empty="yes", max_sandboxes=8)
    sessions = [client.session() for _ in range(200)]
    jobs = [session.job("send", "Task") for session in sessions]
    assert int(process_field(program.pid, "Threads")) < 20
    assert len(os.listdir(f"/proc/{program.pid}/fd")) < 80
    for session, job in zip(sessions, jobs, strict=True):
        reply = job.wait()
        assert (reply.text, reply.path) == ("Finished.", "done.txt")
        assert len(client.request("queue.get")["places"]) <= 8
        session.do("end", discard="yes")
    assert client.sandboxes() == {}
    program.finish()


@slow
def test_jobs_beyond_what_a_server_lets_wait_stay_in_the_client(user, dev, launch):
    user.configure(room={"preset": "small"})
    program = launch(who=dev)
    client = program.open(empty="yes")
    blocker = client.session(name="blocker").job("run", "sleep 600")
    until(lambda: client.sandboxes().get("blocker") == "running")
    jobs = [client.session().job("run", "true") for _ in range(40)]
    until(lambda: len(client.request("queue.get")["waiting"]) == 31)
    blocker.free()
    assert [job.wait().exit_code for job in jobs] == [0] * 40
    program.finish()


@pytest.mark.concurrent
def test_ending_pushes_and_keeps_what_it_could_not(user, remote, elsewhere, launch):
    del user.env["PADDOCK_GIT_TOKEN"]
    program = launch()
    client = program.open(remote=remote.url, git_token=TOKEN, push_on_exit="yes", depth=1)
    good = client.session(branch="good")
    bad = client.session(branch="bad", name="bad", check="false")
    for session in (good, bad, client.session(name="kept", empty="yes")):
        session.sh("echo new > new.txt", keep="yes")
    with pytest.raises(Refusal):
        client.session(remote=elsewhere.repository("other").url).do("start")
    assert elsewhere.requests and TOKEN not in elsewhere.passwords()
    with refused("CONFLICT", "1 of 4 sessions did not end: bad: the draft is kept") as caught:
        client.do("end_all")
    assert str(caught.value).endswith("\nkept keeps a draft that was neither pushed nor applied.")
    assert remote.git("show", "good:new.txt") == "new"
    bad.do("push", unchecked="yes", message="On my head")
    assert remote.git("log", "-1", "--format=%s", "bad") == "On my head"
    user.paddock("rm", bad.name)
    assert client.do("end_all").json == [{}]
    program.finish()
    assert files_holding(TOKEN, user.state) == []


def test_a_temporary_engine_leaves_nothing_however_its_program_ends(user, launch):
    scratch = user.home / "tmp"
    user.sh(f"mkdir -p {scratch}/paddock-temporary-abandoned/state/repos")
    user.configure(limits={"output": "1K"})

    def begin(*habits):
        program = launch(*habits, env={"TMPDIR": str(scratch)})
        client = program.open(engine="temporary", empty="yes")
        session = client.session(name="ws")
        session.sh("echo x > x", keep="yes")
        child = client.ask("fork")
        assert child.was_refused and len(list(scratch.iterdir())) == 1
        return program, client, session, child.pid

    program, client, session, child = begin("closes", "inherits")
    with refused("TOO_LARGE", "under [limits]"):
        session.do("run", "yes")
    for task in Path(f"/proc/{program.pid}/task").iterdir():
        mask = int(process_field(f"{program.pid}/task/{task.name}", "SigBlk") or "f" * 16, 16)
        assert bool(mask & 1 << signal.SIGINT - 1) == (task.name != str(program.pid))
    os.kill(client.request("engine.status")["pid"], signal.SIGKILL)
    until(lambda: len(processes_in(scratch)) == 1)
    assert session.sh("cat x") == "x\n"
    assert "only until this temporary engine ends" in session.do("end").text
    client.free()
    session.free()
    assert not list(scratch.iterdir()) and descendants(program.pid) == [child]
    os.kill(child, signal.SIGKILL)
    program.finish()

    program, _, session, child = begin()
    session.job("run", "sleep 600")
    ours = [each for pid in processes_in(scratch) for each in (pid, *descendants(pid))]
    program.process.kill()
    until(lambda: not any(map(is_running, ours)), "the engine and its sandbox to end")
    assert is_running(child) and not list(scratch.iterdir())
    os.kill(child, signal.SIGKILL)
    assert user.engine_pid() is None


@slow
def test_a_private_engine_ends_with_its_program_and_keeps_its_state(user, launch):
    private = {"engine": "private", "state_folder": "../own", "empty": "yes"}
    folder, first, second = user.home / "own", launch(), launch("ignores")
    first.open(**private).session(name="ws").sh("echo x > x", keep="yes")
    session = second.open(**private).session(workspace="ws")
    with refused("CONFLICT", "another client's private engine"):
        session.do("start")
    first.process.kill()
    assert session.sh("cat x") == "x\n"
    second.finish()
    until(lambda: not processes_in(folder))

    there = {"env": {"PADDOCK_HOME": str(folder)}}
    user.write(folder / "config.ini", "[engine]\nlinger = 600\n")
    assert "+x" in user.paddock("diff", "ws", **there).stdout
    third = launch()
    with refused("CONFLICT", "paddock engine stop"):
        third.open(**private).sandboxes()
    third.finish()
    assert user.json("engine", "status", **there)["running"]
    user.paddock("engine", "stop", **there)
    assert (folder / "engine.log").read_text() == ""


def test_a_plain_client_calls_as_the_process_stands_and_leaves_no_child(user, repo, launch):
    program = launch()
    client = Client(program, program.ask("client_new").handle)
    assert not program.ask("move", repo / "src", "UNUSED", "1").failed
    assert client.ask("call", "workspace.create", "{}").json["subfolder"] == "src"
    assert descendants(program.pid) == []
    program.finish()


class Vendor(BaseHTTPRequestHandler):
    """A sandbox provider that notes each key, and accepts none."""

    def do_GET(self):
        self.server.keys.add(self.headers["X-API-Key"])
        self.send_error(401)

    do_POST = do_GET

    def log_message(self, *_):
        pass


def test_keys_reach_a_server_for_these_calls_alone(user, visitor, model, launch, request):
    vendor = HTTPServer(("127.0.0.1", 0), Vendor)
    vendor.keys = set()
    threading.Thread(target=vendor.serve_forever, args=(0.02,), daemon=True).start()
    request.addfinalizer(vendor.server_close)
    request.addfinalizer(vendor.shutdown)
    user.env |= {"ANTHROPIC_API_KEY": "sk-made-up-servers-own", "E2B_API_KEY": "e2b_servers_own"}
    user.env["E2B_API_URL"] = f"http://127.0.0.1:{vendor.server_port}"
    user.configure(sandbox={"team_providers": "e2b"})
    model.script["Hi"] = [bash("env"), Reply("Hello.")]
    with Server(user) as server:
        program = launch("inherits", who=visitor, env={"ANTHROPIC_API_KEY": KEY})
        client = program.open(base_url=server.url, api_key=server.person("dev").token, empty="yes")
        own = client.session(secret=f"ANTHROPIC_API_KEY={KEY}")
        assert own.do("send", "Hi").text == "Hello."
        assert KEY not in own.sh("env; cat /proc/[0-9]*/environ || true")
        assert KEY not in json.dumps(model.requests[-1].body)
        with refused("FAILED", "key"):
            client.session().do("send", "Hi")
        assert model.requests[-1].headers["x-api-key"] == "sk-made-up-servers-own"

        address = f"ANTHROPIC_BASE_URL={user.env['E2B_API_URL']}"
        with refused("INVALID", "only together with ANTHROPIC_API_KEY"):
            client.session(secret=address).do("start")
        with refused("FORBIDDEN", "only the server's operator can name another address"):
            client.session(secret=[address, f"ANTHROPIC_API_KEY={KEY}"]).do("start")
        with refused("INVALID", "for models, providers and git alone"):
            client.request("workspace.create", empty=True, keys={"PATH": "/tmp"})
        with refused("FORBIDDEN", "only the server's operator can"):
            client.session(mount=f"{user.home}:/data").do("start")
        with refused("FAILED", "E2B answered 401"):
            client.session(provider="e2b", provider_key="e2b_made_up_devs").do("start")
        assert vendor.keys == {"e2b_made_up_devs"}
        assert descendants(program.pid) == []
        program.finish()
    for secret in (KEY, "e2b_made_up_devs"):
        assert files_holding(secret, user.folder) == []


@slow
def test_what_is_not_read_is_bounded(someone, launch, model):
    words = "word " * 16000
    model.script["Talk"], model.script["Hi"] = [Reply(words)], [Reply("Hello.")]
    program = launch(who=someone)
    session = program.open(empty="yes").session()
    with refused("TOO_LARGE", "64 MiB"):
        session.do("run", "yes")
    session.do("write_zeros", "/tmp/big", 10 * MIB)
    assert session.sh("wc -c < /tmp/big; truncate -s 65M /tmp/big") == f"{10 * MIB}\n"
    with refused("TOO_LARGE", "64 MiB"):
        session.do("read", "/tmp/big")

    patient = session.job("send", "Talk")
    until(
        lambda: [
            row for row in someone.json("ls") if row["last_event"] > 16000 and not row["working"]
        ]
    )
    assert "".join(event.text for event in patient.events()) == words == patient.wait().text

    unread = session.job("send", "Talk")
    assert session.do("send", "Hi").text == "Hello."
    assert unread.await_event("").json["message"]["metadata"]["kind"] == "events.dropped"
    assert unread.wait().text == words
    program.finish()


def test_the_examples(user, someone, remote, model, built):
    """The first is the guide's program too."""
    [program] = blocks("docs/library.md", "c")
    assert program.text == (TOP / "examples/c/message.c").read_text()
    for name in "abc":
        model.script[f"Add {name}"] = [write(f"{name}.txt", "x\n"), Reply(f"Added {name}.")]
    options = {"env": {"GIT_TOKEN": TOKEN, "TMPDIR": str(someone.home)}}

    said = someone.run(built("examples/c/message.c"), "Add a").stdout
    assert re.fullmatch(r"Added a\.\n[\w-]+: 1 changed, \$0\.\d+\n", said)
    assert [row["draft_state"] for row in someone.json("ls")] == ["pending"]

    argv = [built("examples/c/parallel.c"), remote.url, "one", "Add a", "two", "Add b"]
    assert someone.run(*argv, **options).stdout == "one: Added a.\ntwo: Added b.\n"
    assert [remote.git("diff", "--name-only", "main", b) for b in ("one", "two")] == [
        "a.txt",
        "b.txt",
    ]

    argv = [built("examples/c/ci.c"), remote.url, "one", "test -e c.txt"]
    assert "check: failed" in someone.run(*argv, "Do nothing", status=1, **options).stdout
    assert someone.run(*argv, "Add c", **options).stdout.endswith("pushed: c.txt\n")
    assert remote.git("log", "--format=%s", "main..one") == "Add c\nAdd a"
    assert len(someone.json("ls")) == 1 and not list(someone.home.glob("paddock-temporary-*"))
