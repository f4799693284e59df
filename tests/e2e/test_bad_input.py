"""Each mistake gets one message with its cause and the next step, and leaves nothing behind."""

import socket

import pytest

from driver import fingerprint, until
from scripted_model import bash


def assert_nothing_left(user):
    assert user.json("ls") == []
    until(lambda: user.leftovers() == [], "the engine to clear up")


def closed_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.mark.parametrize(
    ("variables", "cause", "next_step"),
    [
        ({"ANTHROPIC_API_KEY": None}, "no model key", "Set ANTHROPIC_API_KEY"),
        ({"ANTHROPIC_API_KEY": "wrong"}, "refused the model key", "Check ANTHROPIC_API_KEY"),
        ({"ANTHROPIC_API_KEY": "a\r\nb: c"}, "special character", "Check ANTHROPIC_API_KEY"),
        ({"ANTHROPIC_BASE_URL": "model.invalid"}, "must look like", "Check ANTHROPIC_BASE_URL"),
    ],
)
def test_a_missing_or_wrong_key_or_address(user, repo, model, variables, cause, next_step):
    message = user.refused("agent", "Hello", env=variables)
    assert cause in message and next_step in message
    assert_nothing_left(user)


@pytest.mark.parametrize(("status", "cause"), [(404, "no such path or model"), (502, "is down")])
def test_an_upstream_that_never_answers_well(user, repo, model, status, cause):
    model.failures = [status] * 100
    message = user.refused("agent", "Hello")
    assert cause in message and "ANTHROPIC_BASE_URL" in message
    assert len(model.requests) < 10  # Left alone, the agent would try for minutes.
    assert_nothing_left(user)


def test_an_upstream_that_says_nothing(user, repo, model):
    user.configure(anthropic={"first_answer": 1})
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = {"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{silent.getsockname()[1]}"}
        assert "timed out" in user.refused("agent", "Hello", env=address)
    assert_nothing_left(user)


def test_no_agent_installed(user, repo, model):
    user.sh(f"mkdir ~/only; ln -s {user.installation.bin}/paddock ~/only")
    message = user.refused(
        "agent", "--harness", "claude-code", "Hello", env={"PATH": f"{user.home}/only"}
    )
    assert "Claude Code is not installed" in message and "npm install -g" in message
    assert_nothing_left(user)


@pytest.mark.also_root
def test_an_unreachable_model(user, repo, model):
    nowhere = {"ANTHROPIC_BASE_URL": f"http://me:password@127.0.0.1:{closed_port()}"}
    message = user.refused("agent", "Hello", env=nowhere)
    assert "cannot reach the model at http://127.0.0.1:" in message and "password" not in message
    assert "Check the network and ANTHROPIC_BASE_URL" in message
    assert_nothing_left(user)

    model.script["Work"] = [bash("touch work")]
    user.paddock("agent", "--name", "ws", "Work")
    assert "cannot reach the model" in user.refused("agent", "-w", "ws", "More", env=nowhere)
    assert user.draft("ws") == {"work": "added"}
    user.paddock("agent", "-w", "ws", "More")


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["frobnicate"], 2, 'no command "frobnicate". See `paddock --help`'),
        (["new", "--bogus"], 2, "new has no option --bogus. See `paddock new --help`"),
        (["new", "--emp"], 2, "no option --emp"),
        (["new", "--name"], 2, "--name needs a value"),
        (["new", "--empty=1"], 2, "--empty takes no value"),
        (["new", "--name", "a/b"], 2, "cannot be a workspace's name"),
        (["new", "--empty", "--base", "x"], 2, "cannot be combined"),
        (["new", "--provider", "x"], 2, "Choose from: native"),
        (["new", "--env", "UNSET"], 2, "no such variable"),
        (["new", "--env", "ANTHROPIC_API_KEY=x"], 2, "never put in a sandbox"),
        (["new", "--env", "CLAUDE_CODE_OAUTH_TOKEN=x"], 2, "never put in a sandbox"),
        (["agent", "- fix this"], 2, "put -- before"),
        (["new", "--repo", "ftp://host.invalid/x.git"], 2, "names a protocol"),
        (["agent"], 2, "an argument is missing"),
        (["agent", "fix", "it"], 2, "put the message in quotes"),
        (["agent", " "], 2, "must say something"),
        (["agent", "--harness", "x", "Hi"], 2, "Choose from: claude-code"),
        (["agent", "-w", "x", "--empty", "Hi"], 2, "cannot go with -w"),
        (["events", "--after", "soon"], 2, "whole number"),
        (["engine", "restart"], 2, "status or stop"),
        (["run", "--timeout", "0", "--", "true"], 125, "seconds above 0"),
        (["run", "--empty"], 125, "an argument is missing"),
    ],
)
def test_wrong_usage(user, arguments, status, cause):
    assert cause in user.refused(*arguments, status=status)
    assert user.leftovers() == []


def test_an_unknown_workspace(user, repo, model):
    expected = 'paddock: there is no workspace called "nope". `paddock ls` lists them.\n'
    for command in "status", "events", "diff", "keep", "apply", "stop", "rm":
        assert user.refused(command, "nope") == expected
    assert user.refused("drop", "nope", "file") == expected
    assert user.refused("cp", "nope:file", ".") == expected
    assert user.refused("agent", "-w", "nope", "Hello") == expected
    assert user.refused("exec", "nope", "--", "true", status=125) == expected
    assert_nothing_left(user)


def test_a_mistake_in_the_settings_names_its_line(user):
    user.json("ls")
    user.write(user.state / "config.ini", "# mine\n[sandbox]\nfiles = zip\n")
    assert "config.ini: line 3: files must be one of auto, layers, copy" in user.refused("ls")
    assert "line 3" in user.paddock("doctor", status=1).stdout


@pytest.mark.only(identity="rootless")
def test_user_namespaces_switched_off(user, repo, model):
    # This limit is the test's own namespace's, not the host's.
    with user.in_namespace("echo 0 > /proc/sys/user/max_user_namespaces"):
        for arguments, status in [
            (["run", "--", "touch", user.folder / "ran"], 125),
            (["new"], 1),
            (["agent", "Hello"], 1),
        ]:
            message = user.refused(*arguments, status=status)
            assert "user namespaces are switched off" in message and "sysctl" in message
        assert "switched off" in user.paddock("doctor", status=1).stdout
        assert_nothing_left(user)
    assert not (user.folder / "ran").exists()


@pytest.mark.only(identity="rootless")
def test_apparmors_restriction_is_recognised(user):
    # The switch is made up. The refusal is real: a uid that is not mapped can make no namespace.
    switch = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
    boot = "mkdir /proc/sys/kernel/random; echo boot > /proc/sys/kernel/random/boot_id"
    with user.in_namespace(f"mount -t tmpfs tmpfs /proc/sys/kernel; {boot}; echo 1 > {switch}"):
        unmapped = ["unshare", "--user", "paddock"]
        said = user.run(
            *unmapped, "run", "--empty", "touch", user.folder / "ran", status=125
        ).stderr
        assert "paddock doctor --apparmor" in said
        assert "paddock doctor --apparmor" in user.run(*unmapped, "doctor", status=1).stdout
    assert not (user.folder / "ran").exists()


@pytest.mark.only(identity="rootless")
def test_a_masked_proc_as_in_a_container(user):
    with user.in_namespace("mount --bind /dev/null /proc/uptime"):
        assert "parts of /proc are masked" in user.refused("run", "--empty", "true", status=125)
        assert_nothing_left(user)


def fill(user, folder, spare=0):
    user.sh(
        f"cd {folder}; rm -f filler; head -c {spare} /dev/zero > spare; cat /dev/zero > filler || true; rm spare"
    )


FULL = "the disk is full. Free some space"


@pytest.mark.also_copied
@pytest.mark.only(identity="rootless")
def test_a_full_disk_under_the_state(user, repo, model):
    with user.in_namespace(f"mount -t tmpfs -o size=16m,mode=700 tmpfs {user.state}"):
        user.configure(sandbox={"files": "auto" if user.files == "layers" else "copy"})
        user.inside(user.new("--name", "ws"), "touch kept", "--keep")
        user.inside("ws", "head -c 300000 /dev/urandom > unkept")
        user.inside(user.new("--name", "spare"), "head -c 1000000 /dev/zero > big")
        user.sh("head -c 300000 /dev/urandom > uncommitted")
        held = user.leftovers()

        for spare in 0, 40000, 200000:
            fill(user, user.state, spare)
            assert FULL in user.refused("new")
            assert FULL in user.refused("keep", "ws")
            assert FULL in user.refused("run", "--", "true", status=125)
            until(lambda: user.leftovers() == held)
        fill(user, user.state)
        assert FULL in user.refused("agent", "-w", "ws", "Hello")
        assert user.draft("ws") == {"kept": "added"}

        user.paddock("rm", "spare")
        user.sh(f"rm {user.state}/filler")
        user.paddock("keep", "ws")
        assert user.draft("ws") == {"kept": "added", "unkept": "added"}


@pytest.mark.only(identity="rootless")
def test_a_disk_that_fills_in_a_turn(user, repo, model):
    model.script["Work"] = [bash("echo precious > work; cat /dev/zero > ~/filler")]
    with user.in_namespace(f"mount -t tmpfs -o size=16m,mode=700 tmpfs {user.state}"):
        user.configure(sandbox={"files": "auto"})
        assert FULL in user.refused("agent", "--name", "ws", "Work")
        assert "paddock keep ws" in user.refused("rm", "ws")
        user.inside("ws", "rm ~/filler")
        user.paddock("keep")
        assert not user.json("status")["unkept_turn"]
        assert "+precious" in user.paddock("diff", "ws").stdout
        assert not any(session["running"] for session in user.json("status", "ws")["sessions"])


@pytest.mark.only(identity="rootless")
def test_a_full_disk_before_the_engine_starts(user):
    with user.in_namespace(f"mount -t tmpfs -o size=1m,mode=700 tmpfs {user.state}"):
        fill(user, user.state)
        assert FULL in user.refused("ls")
        user.sh(f"rm {user.state}/filler")
        assert user.json("ls") == []


@pytest.mark.only(identity="rootless")
def test_a_full_disk_under_the_project(user):
    with user.in_namespace(f"mount -t tmpfs -o size=2m tmpfs {user.cwd}"):
        user.sh("echo old > a; echo old > z; echo filler > .gitignore")
        user.inside(
            user.new("--name", "ws"), "echo new > a; head -c 300000 /dev/urandom > z", "--keep"
        )
        fill(user, ".", spare=100000)
        view = f"/proc/{user.started[0].pid}/root{user.cwd}"
        before = fingerprint(view)
        assert FULL in user.refused("apply")
        assert fingerprint(view) == before != {}
        user.sh("rm filler; paddock apply")
        assert user.sh("cat a") == "new\n"
