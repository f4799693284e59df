"""What takes root to arrange: the installed .deb under systemd, and logins that end."""

import json
import os
import resource
import subprocess
import urllib.request

import pytest

from cgroups import (
    HOG,
    TOP,
    assert_limits_are_enforced,
    await_removal,
    cgroup_of,
    counters,
    sandboxes_in,
    unit_of,
)
from driver import User, is_running, until

pytestmark = pytest.mark.only(identity="root")

SERVICE = TOP / "system.slice/paddock.service"


def sh(script):
    done = subprocess.run(["bash", "-ec", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def service(name):
    return sh(f"systemctl show --value --property={name} paddock").strip()


def acting_as(installation, *wrapper):
    """Drives the installed programs as whoever that command leads to."""
    user = User(installation, installation.stage, "root", "auto", "pass")
    user.cwd, user.wrapper, user.env = "/", list(wrapper), {"PATH": "/usr/sbin:/usr/bin"}
    return user


@pytest.fixture(scope="module")
def package(installation):
    path = installation.stage / "paddock.deb"
    sh(f"dpkg --install {path}")
    return path


@pytest.fixture
def operator(installation, package):
    state = "PADDOCK_HOME=/var/lib/paddock"
    yield acting_as(installation, "runuser", "--user", "paddock", "--", "env", state)
    print(sh("journalctl --unit paddock"))
    assert sh("cat /var/lib/paddock/engine.log") == ""


def test_the_server_runs_under_its_unit_from_installation_to_removal(operator, package):
    def assert_it_serves():
        assert unit_of(operator.engine_pid()) == SERVICE
        request = urllib.request.Request(
            "http://127.0.0.1:8000/v1/workspaces", headers={"X-API-Key": token}
        )
        assert [row["workspace_name"] for row in json.load(urllib.request.urlopen(request))] == [
            "ws"
        ]
        assert operator.inside("ws", "cat file") == "mine\n"
        assert_limits_are_enforced(operator, "ws")

    assert service("ActiveState") == "inactive"
    # This starts an engine outside the unit, which its sandbox keeps alive.
    token = operator.paddock("token", "create").stdout.strip()
    operator.new("--empty", "--name", "ws", "--memory", "48M")
    operator.inside("ws", "echo mine >file")
    sh("systemctl enable --now paddock")
    assert_it_serves()

    engine = operator.engine_pid()
    done = operator.paddock("exec", "ws", "--", *HOG.split(), status=137)
    assert "Out of memory" in done.stderr and operator.engine_pid() == engine

    os.kill(engine, 9)
    until(lambda: (service("NRestarts"), service("SubState")) == ("1", "running"), "a restart")
    assert_it_serves()

    engine = operator.engine_pid()
    sh(f"dpkg --install {package}")
    assert not is_running(engine)
    assert_it_serves()

    sh("systemctl stop paddock")
    assert service("Result") == "success" and not SERVICE.exists()
    assert "SIGKILL" not in sh("journalctl --unit paddock --lines 5")
    sh("systemctl start paddock && dpkg --remove paddock")
    assert not SERVICE.exists() and "paddock" not in sh("ps -eo user=")
    sh(f"dpkg --install {package}")


def test_roots_engine_has_a_scope_too_whose_count_of_processes_binds(user):
    """The rlimit is the lower of the two, and only root can take it away."""
    user.configure(limits={"processes": 8})
    user.new("--empty", "--name", "ws")
    assert_limits_are_enforced(user, "ws")
    scope = unit_of(user.engine_pid())
    assert scope.match("system.slice/run-*.scope")
    [sandbox] = sandboxes_in(scope)
    script = "echo; read -r _; for _ in $(seq 100); do sleep 4242 >/dev/null 2>&1 & done"
    forker = user.start("paddock", "exec", "ws", "--", "sh", "-c", script, stdin=subprocess.PIPE)
    forker.stdout.readline()
    for pid in (sandbox / "cgroup.procs").read_text().split():
        resource.prlimit(int(pid), resource.RLIMIT_NPROC, (1000, 1000))
    assert b"Cannot fork" in forker.communicate(b"\n")[1]
    assert counters(sandbox / "pids.events")["max"] == 1
    assert int((sandbox / "pids.peak").read_text()) == 8 + 32
    user.kill_engine()
    await_removal(scope)


def new_account(installation, name):
    """Each of its commands is a login of its own."""
    sh(f"useradd --create-home {name}")
    return acting_as(installation, "runuser", "--login", name, "-c", 'exec "$@"', "--", "login")


def test_work_goes_on_after_logging_out_as_it_would_in_tmux(installation, package):
    """A user's manager stops its scopes when their last login has no process left."""
    settings = "/etc/systemd/logind.conf"
    sh(f"echo UserStopDelaySec=0 >>{settings} && systemctl restart systemd-logind")
    user = new_account(installation, "leaver")
    uid = sh("id -u leaver").strip()
    user.sh("paddock new --empty --name ws; paddock exec ws -- sh -c 'sleep 4242 >&- 2>&- &'")
    until(lambda: sh(f"loginctl show-user --value -p State {uid} || true") in ("closing\n", ""))
    assert user.inside("ws", "pgrep -c sleep") == "1\n"
    assert f"user@{uid}.service" in unit_of(user.engine_pid()).parts
    user.paddock("engine", "stop")
    await_removal(TOP / f"user.slice/user-{uid}.slice")


def test_a_login_that_gets_no_scope_still_has_sandboxes_and_is_told(installation, package):
    user = new_account(installation, "refused")
    sh("mount --bind /bin/false /usr/bin/systemd-run")
    try:
        user.new("--empty", "--name", "ws")
    finally:
        sh("umount /usr/bin/systemd-run")
    assert cgroup_of(user.engine_pid()).match("session-*.scope")
    assert "memory 2G (watchdog)" in user.paddock("status", "ws").stdout
    user.paddock("engine", "stop")
