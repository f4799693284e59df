"""Starting, sharing and stopping the engine, and what it stores."""

import json
import os
import sqlite3
import struct
import subprocess
from pathlib import Path

import pytest

from driver import UNPRIVILEGED, descendants, fingerprint, is_running, read_until, until
from library import compile_c


def engines_of(user):
    found = []
    for entry in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            argv = entry.read_bytes().split(b"\0")
        except OSError:
            continue
        if argv[0].endswith(b"paddockd") and os.fsencode(user.state) in argv:
            found.append(int(entry.parent.name))
    return found


@pytest.mark.also_root
@pytest.mark.concurrent
def test_twenty_clients_at_once_share_one_engine(user, repo):
    assert user.json("engine", "status") == {"running": False, "pid": None}
    clients = [user.start("paddock", "new") for _ in range(20)]
    results = [(*client.communicate(), client.returncode) for client in clients]
    assert [(errors, status) for _, errors, status in results] == [(b"", 0)] * 20
    names = {name.decode().strip() for name, _, _ in results}
    assert {row["workspace_name"] for row in user.json("ls")} == names and len(names) == 20
    assert engines_of(user) == [user.engine_pid()]


@pytest.mark.concurrent
def test_clients_that_meet_a_stopping_engine_start_the_next(user):
    loop = "for i in $(seq 15); do paddock ls --json; done"
    clients = [user.start("sh", "-ec", loop) for _ in range(3)]
    while any(client.poll() is None for client in clients):
        user.paddock("engine", "stop")
    assert [(client.stderr.read(), client.returncode) for client in clients] == [(b"", 0)] * 3


def test_each_state_folder_has_its_own_and_is_private(user):
    deep = user.home / ("long-" * 30) / "state"
    other = {"env": {"PADDOCK_HOME": str(deep)}}
    user.new("--empty")
    assert user.json("ls", **other) == []
    assert user.json("engine", "status", **other)["pid"] not in (None, user.engine_pid())
    user.paddock("engine", "stop", **other)
    assert [folder.stat().st_mode & 0o777 for folder in (deep, user.state)] == [0o700, 0o700]


def test_uses_the_xdg_folders_by_default(user):
    user.write(user.home / ".config/paddock/config.ini", "[sandbox]\nprovider = from-settings\n")
    plain = {"env": {"PADDOCK_HOME": None}}
    assert "from-settings" in user.refused("new", "--empty", status=2, **plain)
    user.paddock("engine", "stop", **plain)
    assert (user.home / ".local/state/paddock/paddock.db").exists()


def test_leaves_a_shared_folder_alone(user):
    user.sh("mkdir -m 755 shared; touch shared/theirs")
    assert "empty folder" in user.refused("ls", env={"PADDOCK_HOME": "shared"})
    assert user.sh("stat -c %a shared; ls shared").split() == ["755", "theirs"]


@pytest.mark.only(identity="root")
def test_refuses_another_users_client(user):
    user.json("ls")
    # Even where the file modes would let them in.
    link = user.folder / "socket"
    os.link(user.state / "engine.sock", link)
    link.chmod(0o777)
    probe = (
        f"import socket; s = socket.socket(socket.AF_UNIX); s.connect('{link}'); print(s.recv(999))"
    )
    stranger = {"user": UNPRIVILEGED, "cwd": "/"}
    assert "belongs to another user" in user.run("python3", "-c", probe, **stranger).stdout
    user.sh(f"mkdir -m 700 theirs; chown {UNPRIVILEGED} theirs")
    assert "another user" in user.refused("ls", env={"PADDOCK_HOME": "theirs"})


def test_a_newer_client_says_so_and_can_still_stop_the_engine(user):
    version = user.paddock("--version").stdout.split()[1]
    newer = f"9{version[1:]}"
    program = (user.installation.bin / "paddock").read_bytes()
    user.write("newer", program.replace(f"{version}\0".encode(), f"{newer}\0".encode()), "755")
    user.json("ls")
    complaint = user.run("./newer", "ls", status=1).stderr
    assert f"({newer}) is newer than the engine that is running ({version})" in complaint
    assert "paddock engine stop" in complaint
    user.run("./newer", "engine", "stop")
    assert user.engine_pid() is None


def test_state_from_a_later_version_is_refused_untouched(user):
    user.new("--empty")
    user.paddock("engine", "stop")
    database = sqlite3.connect(user.state / "paddock.db")
    database.execute("PRAGMA user_version = 999")
    database.close()
    before = fingerprint(user.state)
    assert "written by a later Paddock" in user.refused("ls")
    assert fingerprint(user.state) == before


@pytest.mark.concurrent
def test_an_idle_sandbox_is_released_and_then_the_engine_ends(user, repo):
    workspace = user.new()
    user.paddock("engine", "stop")
    user.configure(sandbox={"idle": 1, "release": 1}, engine={"linger": 1})
    script = "touch unkept ~/home /var/tmp/var; sleep 300 & echo ready; cat"
    command = user.start("paddock", "exec", workspace, "sh", "-c", script, stdin=subprocess.PIPE)
    read_until(command.stdout.fileno(), b"ready")
    pid = user.engine_pid()
    inside = descendants(pid)
    assert len(inside) >= 3
    command.stdin.close()
    until(lambda: not is_running(pid), "the engine to end")
    assert not any(map(is_running, inside))
    user.configure(sandbox={"idle": 600}, engine={"linger": 600})
    assert user.json("status")["state"] == "paused"
    user.inside(workspace, "ls unkept ~/home /var/tmp/var")
    assert user.json("status")["state"] == "active"


def test_ends_when_its_socket_is_deleted(user):
    user.new("--empty")
    doomed = [user.engine_pid(), *descendants(user.engine_pid())]
    user.sh(f"rm {user.state}/engine.sock")
    until(lambda: not any(map(is_running, doomed)))


@pytest.mark.also_root
@pytest.mark.also_copied
def test_kill_9_ends_every_sandbox_and_loses_no_file(user, repo):
    workspace = user.new()
    user.inside(workspace, "touch kept", "--keep")
    user.inside(workspace, "rm -r docs; sleep 300 >/dev/null &")
    command = user.start("paddock", "run", "--", "sh", "-c", "echo ready; sleep 300")
    read_until(command.stdout.fileno(), b"ready")
    user.kill_engine()
    assert command.wait() == 125
    user.paddock("keep")
    assert user.draft(workspace) == {"docs/guide.md": "deleted", "kept": "added"}


def test_a_sandbox_that_dies_starts_again(user, repo):
    workspace = user.new()
    command = user.start(
        "paddock", "exec", workspace, "--", "sh", "-c", "touch x; echo ready; sleep 300"
    )
    read_until(command.stdout.fileno(), b"ready")
    os.kill(descendants(user.engine_pid())[0], 9)
    assert command.wait() == 125 and b"the sandbox ended" in command.stderr.read()
    assert user.inside(workspace, "ls x") == "x\n"


@pytest.mark.concurrent
def test_every_reader_gets_every_event_once_and_in_order(user):
    workspace = user.new("--empty")
    follower = user.start("paddock", "events", workspace, "--json", "--follow")
    # Nobody reads the follower yet, and this is more than its pipe and its socket hold.
    loop = f"for i in $(seq 10); do paddock exec {workspace} -- seq 9000 >/dev/null; done"
    writers = [user.start("sh", "-ec", loop) for _ in range(4)]
    assert [writer.wait() for writer in writers] == [0] * 4
    events = user.events(workspace)
    assert [event["message"]["sequence"] for event in events] == list(range(1, 82))
    assert user.events(workspace, "--after", "78") == events[78:]
    assert [json.loads(follower.stdout.readline()) for _ in events] == events
    user.paddock("rm", workspace)
    assert follower.wait() == 0


CALLER = {"folder": "/", "variables": []}
BAD_REQUESTS = [
    (b"not json", "not JSON"),
    ({"operation": "workspace.list", "params": {}}, "who is calling"),
    ({"operation": "nope", "params": {}, "caller": CALLER}, "no operation"),
    ({"operation": "workspace.list", "params": [], "caller": CALLER}, "JSON object"),
    ({"operation": "workspace.list", "params": {"x": 1}, "caller": CALLER}, 'no parameter "x"'),
    ({"operation": "run", "params": {}, "caller": CALLER}, '"argv" is missing'),
    ({"operation": "run", "params": {"argv": [1]}, "caller": CALLER}, '"argv" must be'),
    ({"operation": "workspace.events", "params": {"after": -1}, "caller": CALLER}, '"after" must'),
]

SEND = """
import socket, sys
with socket.socket(socket.AF_UNIX) as s:
    s.connect("engine.sock")
    s.sendall(sys.stdin.buffer.read())
    sys.stdout.buffer.write(s.makefile("rb").read())
"""


def test_a_malformed_call_gets_an_error_that_names_the_field(user):
    user.json("ls")

    def answer(payload, size):
        frame = struct.pack("<4I", 65, 0, 0, size) + payload
        reply = user.run("python3", "-c", SEND, input=frame, cwd=user.state, text=False).stdout
        return json.loads(reply[reply.rindex(b'{"code"') :])["message"]

    for request, complaint in BAD_REQUESTS:
        payload = request if isinstance(request, bytes) else json.dumps(request).encode()
        assert complaint in answer(payload, len(payload))
    assert "too long" in answer(b"", 1 << 31)


PROGRAM = r"""
#include <paddock.h>
#include <stdio.h>
#include <stdlib.h>

static int count(const char *event, void *total) { (void)event; return ++*(int *)total < 0; }

int main(void)
{
    int events = 0;
    paddock_error *error;
    paddock_client *client = paddock_client_new(NULL);
    free(paddock_call(client, "workspace.create", "{\"empty\": true, \"name\": \"lib\"}", NULL, NULL, NULL));
    free(paddock_call(client, "workspace.events", "{\"workspace\": \"lib\"}", count, &events, NULL));
    if (!paddock_call(client, "workspace.get", "{\"workspace\": \"nope\"}", NULL, NULL, &error))
        printf("%s %d %s\n", paddock_version(), events, paddock_error_code(error));
    paddock_error_free(error);
    paddock_client_free(client);
}
"""


def run_library_program(user):
    user.write("main.c", PROGRAM)
    return user.run(compile_c(user.installation, user.cwd / "main.c", user.cwd / "main")).stdout


def test_a_program_can_use_the_installed_library(user):
    said = run_library_program(user)
    assert said.split() == [user.paddock("--version").stdout.split()[1], "1", "NOT_FOUND"]
