"""The engine against a guest that lies, floods and stalls. tests/hostile has the misdeeds."""

import contextlib
import os
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from driver import PATIENCE, descendants, fingerprint, process_field, read_until, until
from manual import TOP
from scripted_model import Reply, bash
from server import Server

# With copied files, all that the engine knows of them comes from the guest.
pytestmark = pytest.mark.only(identity="rootless", files="copy")
passed = pytest.mark.only(identity="rootless", files="copy", streams="pass")
relayed = pytest.mark.only(identity="rootless", files="copy", streams="relay")
MEGABYTE = 1 << 20


@pytest.fixture(scope="session")
def hostile_programs(installation):
    """A copy of the installation, with the hostile guest in the real one's place."""
    folder = installation.new_folder()
    for name in "paddock", "paddockd":
        os.link(installation.bin / name, folder / name)
    shutil.copy(TOP / "build/test/tests/hostile/hostile-guest", folder / "paddock-guest")
    return folder


class Scene:
    """An engine that is watched, and a neighbour that must come to no harm."""

    def __init__(self, user):
        self.user = user
        self.notes = user.home / "notes"
        self.engine = user.start_measurable_engine()
        made = user.json("new", "--empty", "--name", "good", "--no-network")
        user.inside("good", "echo mine > file; sleep 600 >/dev/null 2>&1 & echo $! > pid")
        # The neighbour keeps the engine now. A spare that stayed would look like a leak.
        user.configure(engine={"linger": 1})
        self.neighbour = user.state / "sandboxes" / made["workspace_id"]
        self.files = fingerprint(self.neighbour / "files")
        user.env["TARGET"] = str(self.neighbour / "files")
        self.peak = self.peak_memory()

    def new(self, name="bad", *options):
        self.user.sh(f"mkdir -p {self.notes}/{name}")
        inside = ["--env", "TARGET", "--mount", f"{self.notes}/{name}:/mnt:rw", "--no-network"]
        self.user.new("--empty", "--name", name, *inside, *options)

    def misbehave(self, *misdeeds, name="bad", **options):
        return self.user.paddock("exec", name, "--", "misbehave", *misdeeds, **options)

    def await_stall(self, name="bad"):
        until((self.notes / name / "stalled").exists, f"{name} to stall")

    def peak_memory(self):
        return int(process_field(self.engine, "VmHWM").split()[0]) << 10

    def holdings(self):
        """How many threads and descriptors the engine has."""
        return [len(os.listdir(f"/proc/{self.engine}/{kind}")) for kind in ("task", "fd")]

    def check_neighbour(self):
        assert self.user.inside("good", "cat file; kill -0 $(cat pid)") == "mine\n"

    @contextlib.contextmanager
    def unharmed(self, megabytes=40):
        """What is made within is removed by force, and then nothing of it may be left."""
        threads, descriptors = self.holdings()
        yield
        self.check_neighbour()
        for workspace in self.user.json("ls"):
            if workspace["workspace_name"] != "good":
                self.user.paddock("rm", "--force", workspace["workspace_name"])

        def is_given_back():
            now = self.holdings()
            return now[0] <= threads and now[1] <= descriptors

        until(is_given_back, "the engine's threads and descriptors to be given back")
        until(lambda: not os.listdir(self.user.state / "engine.tmp"), "the files to go")
        assert self.peak_memory() - self.peak < megabytes * MEGABYTE
        assert int(self.user.sh(f"du -sm {self.user.state}").split()[0]) < 20
        assert self.files and fingerprint(self.neighbour / "files") == self.files
        assert self.user.engine_pid() == self.engine


@pytest.fixture
def scene(user, hostile_programs):
    user.env["PATH"] = f"{hostile_programs}:/usr/bin:/bin"
    scene = Scene(user)
    yield scene
    # One that hangs would outlive the tests.
    stopping = user.start("paddock", "engine", "stop")
    try:
        until(lambda: stopping.poll() == 0, "the engine to stop")
    except AssertionError:
        os.kill(scene.engine, 9)
        raise


BROKEN_RULES = {
    None: """unknown_message engines_message ready_again short_message huge_message port_too_high
        name_without_end no_stream two_streams sixteen_streams pipe_for_socket""",
    "pass": "folder_for_socket datagram_socket descriptor_missing descriptors_galore",
    "relay": "engines_channel channel_in_use too_much_credit data_after_end",
}
FALSE_STATUSES = "status_too_high status_of_other_type stopped_without_terminal no_status"


def test_a_guest_that_breaks_the_protocol_is_ended_and_no_false_status_passes(scene, variation):
    breaches = f"{BROKEN_RULES[None]} {BROKEN_RULES[variation['streams']]}".split()
    others = set(descendants(scene.engine))
    with scene.unharmed():
        scene.new()
        scene.misbehave("unheard_of", status=127)
        for lie in breaches + FALSE_STATUSES.split():
            assert "the sandbox ended" in scene.misbehave(lie, status=125).stderr, lie
            # A misdeed that crashed would give the same words, and leave its sandbox.
            if lie in breaches:
                until(lambda: set(descendants(scene.engine)) <= others, f"{lie} to be ended")


FALSE_ARCHIVES = {
    "list_dots": "Protocol error",
    "list_absolute": "Protocol error",
    "list_unknown_kind": "Protocol error",
    "list_huge_name": "Protocol error",
    "list_cut": "the sandbox ended",
    "list_failure": "Input/output error",
    "list_deep": "too many files",
    "list_link get_through_link": "a/planted: Not a directory",
    "list_link get_unasked": "Protocol error",
    "list_link get_huge_chunk": "Protocol error",
}


def test_false_listings_and_archives_reach_no_draft_and_no_other_folder(user, scene):
    with scene.unharmed():
        scene.new()
        for lies, said in FALSE_ARCHIVES.items():
            scene.misbehave(*lies.split())
            refusal = user.refused("keep", "bad")
            assert said in refusal and refusal.strip().isprintable(), lies
        for lie in "list_git", "list_huge_file":
            scene.misbehave(lie)
            assert user.json("keep", "bad")["kept"]["left_out"] and user.draft("bad") == {}
        for lie in "copy_dots", "copy_other_name", "copy_git", "copy_through_link":
            scene.misbehave(lie)
            user.refused("cp", "bad:anything", lie)
        assert user.sh("find ~ -name planted -o -path '*/copy_git/.git'") == ""


@pytest.fixture
def service():
    """A server on loopback that takes connections, and does nothing with them by itself."""
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        listener.settimeout(PATIENCE)
        yield listener


def service_option(service):
    return f"--service=localhost:6000={service.getsockname()[1]}"


@pytest.mark.only_full
@pytest.mark.parametrize("flood", ["lookups", "connections"])
def test_a_flood_on_the_link_takes_only_the_sandboxs_share(user, scene, service, flood):
    with scene.unharmed(megabytes=400):
        scene.new("bad", service_option(service))
        scene.misbehave(flood)
        scene.check_neighbour()
        user.throwaway("getent hosts localhost.test", "--empty", "--allow", "localhost.test")
        threads, descriptors = scene.holdings()
        assert threads < 1000 and descriptors < 3500
        assert len(user.events("bad")) < 5100


@pytest.mark.only_full
def test_sandboxes_that_hold_connections_leave_descriptors_for_the_rest(user, scene, service, site):
    user.run("prlimit", "--pid", str(scene.engine), "--nofile=2048")
    with scene.unharmed(megabytes=400):
        for name in "one", "two", "three", "four":
            scene.new(name, service_option(service))
            scene.misbehave("hold_connections", name=name)
        fetched = user.throwaway(f"curl -sS http://{site.name}/", "--empty", "--allow", site.name)
        assert fetched == "hello\n"


@pytest.mark.only_full
@relayed
def test_a_flood_of_frames_for_no_channel_keeps_nobody_waiting(scene):
    with scene.unharmed():
        scene.new()
        scene.misbehave("late_frames")


@pytest.mark.only_full
@relayed
def test_streams_that_a_guest_never_closes_are_let_go(user, scene):
    with scene.unharmed():
        scene.new()
        before = scene.holdings()[1]
        scene.misbehave("forget_streams")
        for _ in range(10):
            user.paddock("exec", "bad", "--", "true", status=125)
        until(lambda: scene.holdings()[1] <= before, "the channels to be closed")


@pytest.mark.only_full
def test_output_and_entries_without_end_are_cut(user, scene):
    with scene.unharmed(megabytes=500):
        scene.new()
        unread = user.start("paddock", "exec", "bad", "--", "misbehave", "output")
        read_until(unread.stdout.fileno(), b"\0")
        scene.misbehave("list_without_end", "children_without_end", "descriptions_without_end")
        assert "too many files" in user.refused("keep", "bad")
        with Server(user) as server:
            assert server.operator.get("/v1/workspaces/bad/folder?path=.")["truncated"]
            assert server.operator.get("/v1/workspaces/bad/stat?path=.&depth=9")["truncated"]


@pytest.mark.only_full
@passed
def test_a_persons_unread_watches_share_one_budget(user, scene):
    def fill(person, name, count):
        """Returns what waits in the last of that many."""
        person.new(name)
        at = f"/v1/workspaces/{name}"
        person.post(f"{at}/exec", {"argv": ["misbehave", "changes"]})
        for some in count - 1, 1:
            watches = [person.post(f"{at}/watches", {"path": "."}) for _ in range(some)]
            script = (
                f"touch /tmp/watches; until [ $(wc -c </tmp/watches) = {some} ]; do sleep 0.1; done"
            )
            person.inside(name, f"{script}; rm /tmp/watches")
        return person.post(f"{at}/watches/{watches[0]['id']}/take")

    # Each alone may hold 4 MiB.
    with scene.unharmed(megabytes=150), Server(user) as server:
        crowded = fill(server.operator, "ours", 18)
        roomy = fill(server.person("colleague"), "theirs", 1)
        assert 0 < len(crowded["events"]) < 10 and crowded["dropped"] > 500
        assert len(roomy["events"]) > 400


@pytest.mark.only_full
@passed
def test_output_that_nobody_follows_is_taken_slowly(user, scene):
    def seconds():
        return float(Path("/proc/uptime").read_text().split()[0])

    def written():
        return int(user.inside("bad", "awk '/^wchar/ { print $2 }' /proc/$(pgrep -x yes)/io"))

    with scene.unharmed(), Server(user) as server:
        scene.new()
        began = seconds()
        server.operator.post("/v1/workspaces/bad/processes", {"argv": ["yes"]})
        until(lambda: written() > 96 * MEGABYTE, "the output to go on")
        # A slow machine only lowers the left side.
        assert written() < (64 + 16 * (seconds() - began)) * MEGABYTE


HOARD = """
import resource, socket
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
near, far = socket.socketpair()
try:
    while True:
        socket.send_fds(near, [b"x"], [0] * 100, socket.MSG_DONTWAIT)
except OSError as refusal:
    print(refusal.strerror, flush=True)
input()
"""


@passed
def test_descriptors_that_a_command_leaves_in_flight_do_not_stop_the_engines(user):
    # The kernel counts them for each user, and compares that with the sender's own limit.
    user.run("prlimit", "--nofile=1024", "paddock", "new", "--empty", "--name", "bad")
    hoarder = user.start(
        "paddock", "exec", "bad", "--", "python3", "-c", HOARD, stdin=subprocess.PIPE
    )
    read_until(hoarder.stdout.fileno(), b"Too many references")
    assert user.throwaway("echo served", "--empty") == "served\n"


BOMBS = r"""
import os, socket, subprocess, urllib.error, urllib.request
values = "[" + "{}," * 1_500_000 + "{}]"
call = '{"tool_name": "Read", "model": "claude-haiku-4-5", "tool_input": {"a": %s}}'
for inner in "[]", values:
    print(subprocess.run(["/run/paddock/guest", "hook"], input=(call % inner).encode()).returncode)
request = urllib.request.Request(
    os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages",
    (call % values).encode(),
    {"x-api-key": os.environ["ANTHROPIC_API_KEY"]},
)
try:
    urllib.request.urlopen(request)
except urllib.error.HTTPError as refusal:
    print(refusal.code)
held = [socket.socket(socket.AF_UNIX) for _ in range(8)]
cut = 0
for hook in held:
    hook.connect(b"\0paddock-hook".ljust(108, b"\0"))
    try:
        hook.sendall(bytes(30 << 20))
    except OSError:
        cut += 1
print(cut)
"""


@pytest.mark.only_full
@passed
def test_json_that_would_swell_and_hooks_that_hoard_are_refused(user, model, scene):
    with scene.unharmed(megabytes=150):
        scene.new()
        said = user.paddock("exec", "bad", "--", "python3", "-c", BOMBS).stdout
        assert said.split() == ["0", "2", "400", "6"] and model.requests == []


@pytest.mark.only_full
@passed
def test_no_socket_of_a_guests_outlasts_it(model, scene):
    with scene.unharmed():
        scene.new()
        scene.misbehave("both_ends")


@pytest.mark.only_full
@passed
def test_a_socket_that_is_made_to_block_holds_no_thread_beyond_its_sandbox(scene, service):
    with scene.unharmed():
        scene.new("bad", service_option(service))
        scene.misbehave("make_blocking")
        # What comes down one connection goes up the other, where nothing reads it.
        peers = [service.accept()[0] for _ in range(2)]
        for peer in peers:
            peer.settimeout(1)
            with pytest.raises(TimeoutError):
                peer.sendall(bytes(64 * MEGABYTE))


@passed
def test_sockets_that_linger_hold_up_neither_the_hub_nor_a_call(scene):
    with scene.unharmed():
        scene.new()
        scene.misbehave("linger_in_hooks")
        scene.misbehave("linger_after_status")


@pytest.mark.only_full
@passed
def test_a_stream_that_is_hidden_in_itself_ends_with_its_sandbox(user, scene):
    with scene.unharmed(), Server(user) as server, ThreadPoolExecutor() as pool:
        scene.new()
        scene.misbehave("hide_stream")
        file = {"path": "new/big", "content": "x" * 900_000}
        writing = pool.submit(server.operator.send, "POST", "/v1/workspaces/bad/files", file)
        scene.await_stall()
        user.paddock("rm", "--force", "bad")
        assert b"the sandbox ended" in writing.result().body


@pytest.mark.only_full
def test_a_command_that_is_not_ended_is_given_up_at_its_time_out(user, scene):
    with scene.unharmed():
        scene.new()
        timed = ["paddock", "exec", "bad", "--timeout", "1", "--", "misbehave"]
        commands = [user.start(*timed, each) for each in ("never_end", "never_close_output")]
        assert [command.wait(PATIENCE) for command in commands] == [124, 124]


STALLS = ["never_list", "never_get", "half_a_frame", "never_read"]


def stall_turns(scene, model):
    """Each in a workspace of its own, in a part of the turn that no caller can cancel."""
    model.script["Go"] = [bash("true"), Reply("Done.")]
    names = [stall.replace("_", "-") for stall in STALLS]
    for name, stall in zip(names, STALLS, strict=True):
        scene.new(name)
        scene.misbehave(stall, name=name)
        scene.user.start("paddock", "agent", "-w", name, "--harness", "builtin", "Go")
        scene.await_stall(name)
    return names


def at_once(user, commands):
    started = [user.start("paddock", *command) for command in commands]
    assert [each.wait(user.patience) for each in started] == [0] * len(started)


@pytest.mark.only_full
def test_a_stalled_workspace_can_be_read_and_removed(user, model, scene):
    with scene.unharmed():
        names = stall_turns(scene, model)
        scene.check_neighbour()
        at_once(user, [["status", name] for name in names])
        at_once(user, [["rm", "--force", name] for name in names])


@pytest.mark.only_full
def test_a_stalled_turn_can_be_stopped_and_a_stalled_sandbox_paused(user, model, scene):
    with scene.unharmed():
        names = stall_turns(scene, model)
        scene.new()
        scene.misbehave("never_freeze")
        at_once(user, [["stop", name] for name in names] + [["pause", "bad"]])
        for name in names:
            assert "held up" in user.notes(name, "notice")[0]["text"]
            assert user.inside(name, "echo again") == "again\n"


@pytest.mark.only_full
def test_the_engine_stops_whatever_its_guests_do(user, model, scene):
    stall_turns(scene, model)
    scene.new()
    user.inside("bad", "echo unkept > file")
    user.start("paddock", "exec", "bad", "--keep", "--", "misbehave", "never_list")
    scene.await_stall()
    at_once(user, [["engine", "stop"]])
    assert user.inside("bad", "cat file") == "unkept\n"
