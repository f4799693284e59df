"""One suite for every provider: `--provider` changes where the sandbox is, and nothing else.

A machine may be slow to start and cost money, so each test does much with few of them.
"""

import contextlib
import ctypes
import hashlib
import json
import os
import random
import socket
import stat
import subprocess
import threading

import pytest

from driver import KEY, descendants, is_running, read_until, until
from previews import enter
from scripted_model import Reply, bash
from server import Server
from test_e2b_api import Envd

PIDFD_GETFD = 438
MESSAGE = {
    "model": "claude-sonnet-5-5",
    "max_tokens": 50,
    "messages": [{"role": "user", "content": "Hi"}],
}
CALL = f"""curl -sS $ANTHROPIC_BASE_URL/v1/messages -H "x-api-key: $ANTHROPIC_API_KEY" -d '{json.dumps(MESSAGE)}'"""
SLEEPER = "grep -al 'slee[p].4242' /proc/[0-9]*/cmdline 2>/dev/null | wc -l || true"


def make_project(user):
    user.sh("""
        git init -q
        echo 'echo hello' > greet.sh && printf '*.log\\nvendor/\\n' > .gitignore
        git add . && git commit -qm first
        echo one > notes.txt && git add . && git commit -qm second
    """)


def names(user):
    """Of the machines that the engine has a record of."""
    return {path.name for path in (user.state / "machines").glob("*")}


def cut_streams(user):
    """Cuts whatever the engine has dialled, as a network or a load balancer would."""
    engine, libc, cut = user.engine_pid(), ctypes.CDLL(None), 0
    for child in descendants(engine):
        with contextlib.suppress(ProcessLookupError):
            os.kill(child, 9)
            cut += 1
    handle = os.pidfd_open(engine)
    for number in os.listdir(f"/proc/{engine}/fd"):
        if (fd := libc.syscall(PIDFD_GETFD, handle, int(number), 0)) >= 0:
            cut += shut_down_if_connected(fd)
            os.close(fd)
    os.close(handle)
    return cut


def shut_down_if_connected(fd):
    if not stat.S_ISSOCK(os.fstat(fd).st_mode):
        return False
    with contextlib.suppress(OSError), socket.socket(fileno=os.dup(fd)) as theirs:
        if theirs.getpeername():
            theirs.shutdown(socket.SHUT_RDWR)
            return True
    return False


def kill_engine(user):
    """Unlike User.kill_engine, it does not wait for what the engine has started to end."""
    pid = user.engine_pid()
    os.kill(pid, 9)
    until(lambda: not is_running(pid), "the engine to end")


class Promises:
    """What needs no view of the provider's own, and so can run against a live service too."""

    def test_commands_streams_terminal_and_files(self, user, rig):
        make_project(user)
        user.new("--name", "ws")
        status = user.json("status", "ws")
        assert (status["provider"], status["network"]["egress"]) == (rig.provider, "enforced")
        assert rig.isolation in (None, status["isolation"])

        done = user.paddock("exec", "ws", "--", "sh", "-c", "pwd; echo $HOME >&2; exit 7", status=7)
        assert (done.stdout, done.stderr) == ("/workspace\n", "/home/sandbox\n")
        user.paddock("exec", "ws", "--", "no-such-program", status=127)
        user.paddock(
            "exec",
            "ws",
            "--timeout",
            "0.5",
            "--",
            "sh",
            "-c",
            "setsid sleep 4242 & sleep 4242",
            status=124,
        )
        until(lambda: user.inside("ws", SLEEPER) == "0\n", "all that it had started to end")
        assert user.inside("ws", "git log --format=%s; git status --short") == "second\nfirst\n"

        noise = random.Random(8).randbytes(5 << 20)
        assert user.paddock("exec", "ws", "--", "cat", input=noise, text=False).stdout == noise
        screen = user.on_terminal(
            "paddock", "exec", "ws", "--", "sh", "-c", "test -t 0 && : </dev/tty && echo $((6 * 7))"
        )
        assert b"42\r\n" in screen

        user.write("../parcel/deep/noise.bin", noise[: 1 << 20])
        user.paddock("cp", "../parcel", "ws:/var/tmp/")
        user.paddock("cp", "ws:/var/tmp/parcel", "../returned")
        assert (user.home / "returned/deep/noise.bin").read_bytes() == noise[: 1 << 20]
        user.inside("ws", "echo two >> notes.txt; rm greet.sh; touch a.log new", "--keep")
        assert user.draft("ws") == {"notes.txt": "modified", "greet.sh": "deleted", "new": "added"}

        user.paddock("rm", "ws", "--force")
        until(lambda: not names(user), "its machine to be removed")

    def test_holds_no_key_and_reaches_only_what_is_allowed(self, user, model, open_host):
        model.script["Hi"] = [Reply("Hello from outside.")]
        user.new("--name", "ws", "--empty", "--allow", open_host)
        assert (
            user.inside("ws", f"curl -sS -o /dev/null -w '%{{http_code}}' https://{open_host}/")
            == "200"
        )
        user.inside("ws", "! curl -sS https://elsewhere.invalid/")
        until(lambda: user.notes("ws", "network.refused"), "the refusal to be logged")
        assert "Hello from outside." in user.inside("ws", CALL)

        facts = user.inside(
            "ws", "id -u; grep -E '^(Cap(Inh|Prm|Eff|Amb)|NoNewPrivs)' /proc/self/status | cut -f2"
        )
        assert facts.split() == ["1000", *["0" * 16] * 4, "1"]
        (record,) = (
            json.loads(path.read_text()) for path in user.state.glob("machines/*/record.json")
        )
        secrets = [
            KEY,
            record["secret"],
            *(v for k, v in user.env.items() if k.endswith(("_KEY", "_TOKEN"))),
        ]
        seen = user.paddock(
            "exec", "ws", "--", "sh", "-c",
            "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline /var/lib/paddock/private/secret; find /etc /run /tmp /var/lib/paddock /home -type f -size -64k -exec cat {} +; echo searched",
        ).stdout  # fmt: skip
        assert seen.endswith("searched\n") and not [each for each in secrets if each in seen]
        # Nothing that the workload can signal is needed.
        user.paddock("exec", "ws", "--", "sh", "-c", "kill -9 -1; touch /tmp/mark")
        assert user.inside("ws", "ls /tmp/mark") == "/tmp/mark\n"
        assert not user.notes("ws", "notice")

    def test_a_cut_stream_loses_nothing(self, user):
        user.new("--name", "ws", "--empty")
        echo = user.start("paddock", "exec", "ws", "--", "cat", stdin=subprocess.PIPE)
        noise, returned = random.Random(9).randbytes(3 << 20), hashlib.sha256()
        for _ in range(3):
            writer = threading.Thread(target=lambda: (echo.stdin.write(noise), echo.stdin.flush()))
            writer.start()
            returned.update(echo.stdout.read(1 << 19))
            assert cut_streams(user)
            returned.update(echo.stdout.read(len(noise) - (1 << 19)))
            writer.join()
        echo.stdin.close()
        assert (echo.stdout.read(), echo.wait()) == (b"", 0)
        assert returned.digest() == hashlib.sha256(noise * 3).digest()

    def test_pause_resume_and_a_restart_of_the_engine(self, user, rig, model):
        make_project(user)
        user.new("--name", "ws")
        files = "cat unkept ~/own; readlink link; stat -c %a locked; ls -d empty"
        expected = "unkept\nown\nnowhere\n0\nempty\n"
        user.inside(
            "ws",
            "echo unkept > unkept; echo own > ~/own; ln -s nowhere link; mkdir empty; touch locked; chmod 0 locked; sleep 4242 &",
        )
        (name,) = names(user)
        user.paddock("pause", "ws")
        assert user.json("status", "ws")["state"] == "paused"
        self.expect(rig, name, rig.when_paused)
        assert user.inside("ws", files) == expected
        assert user.inside("ws", SLEEPER) == f"{int(rig.pause_keeps_processes)}\n"

        (name,) = names(user)
        user.inside("ws", f"echo later > later; rm locked; {CALL}; sleep 4242 &")
        kill_engine(user)
        assert user.inside("ws", f"cat later; {SLEEPER}") == "later\n0\n"
        assert names(user) == {name} and '"role"' in user.inside("ws", CALL)

        user.paddock("engine", "stop")
        assert not names(user)
        self.expect(rig, name, None)
        user.paddock("keep", "ws")
        assert user.draft("ws") == {"unkept": "added", "link": "added", "later": "added"}
        assert not user.notes("ws", "notice")

    def test_an_agents_turn_ends_in_a_passed_check_and_a_preview(self, user, model):
        make_project(user)
        model.script["Say goodbye"] = [
            bash("echo 'echo goodbye' > greet.sh; touch /var/tmp/mess"),
            Reply("It does now."),
        ]
        setup = "mkdir vendor && cat /proc/sys/kernel/random/uuid > vendor/stamp"
        check = "sh greet.sh | grep goodbye && test ! -e /var/tmp/mess && cat vendor/stamp"
        said = user.paddock(
            "agent", "--name", "ws", "--setup", setup, "--check", check, "Say goodbye"
        ).stdout
        assert "It does now." in said and user.draft("ws") == {"greet.sh": "modified"}
        assert user.json("status", "ws")["check"]["result"] == "passed"
        assert (
            user.inside("ws", "command -v claude; test -s vendor/stamp")
            == "/run/paddock/bin/claude\n"
        )

        link = user.paddock("preview", "ws", "--port", "8080", "--", "sh", "-c", self.SERVE).stdout
        assert enter(link.strip()).get("/greet.sh") == "echo goodbye\n"
        user.paddock("apply", "ws")
        assert (user.cwd / "greet.sh").read_text() == "echo goodbye\n"

    SERVE = "if command -v busybox; then exec busybox httpd -f -p 8080; else exec python3 -m http.server 8080; fi"

    def expect(self, rig, name, state):
        """A live service is not looked at."""


class Conformance(Promises):
    def expect(self, rig, name, state):
        until(lambda: rig.machines().get(name) == state, f"the machine to be {state}")

    def test_a_restarted_engine_clears_its_own_machines_and_no_others(self, user, rig):
        other = {"PADDOCK_HOME": str(user.home / "other")}
        user.write(user.home / "other/config.ini", (user.state / "config.ini").read_text())
        try:
            user.new("--name", "theirs", "--empty", env=other)
            theirs = {path.name for path in (user.home / "other/machines").iterdir()}
            user.new("--name", "ws", "--empty")
            user.inside("ws", "echo unkept > unkept")
            command = user.start(
                "paddock", "run", "--empty", "--", "sh", "-c", "echo running; sleep 600"
            )
            read_until(command.stdout.fileno(), b"running")
            ours = names(user)
            assert len(ours) == 2 and ours <= set(rig.machines())
            kill_engine(user)

            user.paddock("ls")
            user.paddock("engine", "stop")
            assert not names(user)
            assert set(rig.machines()) & (ours | theirs) == theirs
            assert user.inside("ws", "cat unkept") == "unkept\n"
        finally:
            user.paddock("engine", "stop", env=other)

    def test_e2bs_api_has_its_user_files_and_watches(self, user):
        with Server(user) as server:
            envd, call = Envd(server.operator), "filesystem.Filesystem/{}".format
            watcher = envd.unary(call("CreateWatcher"), {"path": "~"})
            envd.client.post("/files?path=/tmp/a/file", b"hello\n")
            envd.unary(call("Move"), {"source": "/tmp/a", "destination": "b"})
            events = until(lambda: envd.unary(call("GetWatcherEvents"), watcher)["events"])
            assert events[0] == {"name": "b", "type": "EVENT_TYPE_CREATE"}
            server.operator.post(f"/sandboxes/{envd.id}/pause", {"memory": False})
            server.operator.post(f"/sandboxes/{envd.id}/connect")
            assert envd.output("id -un; pwd; cat b/file") == "user\n/home/user\nhello\n"
            server.operator.call("DELETE", f"/sandboxes/{envd.id}")

    def test_a_lost_machine_comes_back_from_the_draft(self, user, rig):
        make_project(user)
        user.new("--name", "ws")
        user.inside("ws", "echo kept > kept", "--keep")
        user.inside("ws", "echo unkept > unkept")
        rig.destroy(*names(user))
        until(lambda: user.json("status", "ws")["sandbox"] == "none", "the loss to be noticed")
        assert (
            user.inside("ws", "cat kept; test ! -e unkept; git log --format=%s")
            == "kept\nsecond\nfirst\n"
        )
        assert "made again from the draft" in user.notes("ws", "notice")[-1]["text"]

    @pytest.mark.only_full
    def test_fork_sync_and_a_reused_environment(self, user):
        make_project(user)
        stamp = "mkdir vendor && cat /proc/sys/kernel/random/uuid > vendor/stamp"
        for name in ("ws", "twin"):
            user.new("--name", name, "--setup", stamp, "--check", "true")
        assert user.inside("ws", "cat vendor/stamp") == user.inside("twin", "cat vendor/stamp")
        user.paddock("rm", "twin")
        user.inside("ws", "echo first > unkept")
        user.paddock("fork", "ws", "--name", "early")
        user.inside("ws", "echo second > unkept")
        user.paddock("pause", "ws")
        user.paddock("fork", "ws", "--name", "late")
        assert [user.inside(name, "cat unkept") for name in ("early", "late")] == [
            "first\n",
            "second\n",
        ]
        user.sh("echo more > more && git add more && git commit -qm third")
        user.paddock("sync", "ws")
        assert user.inside("ws", "cat more; git log -1 --format=%s") == "more\nthird\n"
