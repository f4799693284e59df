"""An ordinary user's engine in a systemd login, with cgroup v2."""

import os

import pytest

from cgroups import (
    HOG,
    assert_limits_are_enforced,
    await_removal,
    cgroup_of,
    counters,
    sandboxes_in,
    unit_of,
)
from driver import descendants, is_running, until


def systemctl(user, *arguments):
    bus = {"XDG_RUNTIME_DIR": f"/run/user/{user.uid}"}
    return user.run("systemctl", "--user", *arguments, env=bus).stdout


def test_the_engine_leaves_a_login_that_it_cannot_divide_for_a_scope_of_its_own(user):
    login = cgroup_of("self")
    assert login.match("session-*.scope") and not os.access(login, os.W_OK)
    user.new("--empty", "--name", "ws")
    assert_limits_are_enforced(user, "ws")
    scope = unit_of(user.engine_pid())
    assert scope.match(f"user@{user.uid}.service/*/run-*.scope")
    assert (scope / "engine/cgroup.procs").read_text().split() == [str(user.engine_pid())]
    # Else a few full sandboxes would leave the engine no thread.
    assert (scope / "pids.max").read_text() == "max\n"

    [sandbox] = sandboxes_in(scope)
    assert sandbox in map(cgroup_of, descendants(user.engine_pid()))
    assert user.inside("ws", "cat /proc/self/cgroup /sys/fs/cgroup/{pids,memory.swap}.max") == (
        "0::/\n1056\n0\n"
    )
    user.throwaway("true", "--empty")
    user.paddock("rm", "ws")
    until(lambda: not sandbox.exists(), "the cgroup to go")


def test_a_share_of_a_cpu_holds(user):
    user.new("--empty", "--name", "ws", "--cpus", "0.25")
    [sandbox] = sandboxes_in(unit_of(user.engine_pid()))
    before = counters(sandbox / "cpu.stat")
    spinner = user.start("paddock", "exec", "ws", "--", "sh", "-c", "while :; do :; done")
    until(lambda: counters(sandbox / "cpu.stat")["nr_throttled"] > before["nr_throttled"] + 20)
    after = counters(sandbox / "cpu.stat")
    spinner.kill()
    used, periods = (after[name] - before[name] for name in ("usage_usec", "nr_periods"))
    # Unlimited, it would be 1. The margin is for a virtual CPU that stalls while it is charged.
    assert used / (periods * 100_000) < 0.5


def test_the_kernel_ends_what_the_watchdog_could_not_see_and_nothing_else(user):
    user.new("--empty", "--name", "ws", "--memory", "48M")
    engine = user.engine_pid()
    [sandbox] = sandboxes_in(unit_of(engine))
    user.inside("ws", "sleep 4242 >/dev/null 2>&1 &")
    hoard = "import os\nfd = os.memfd_create('')\nfor _ in range(200): os.write(fd, bytes(1 << 20))"
    done = user.paddock("exec", "ws", "--", "python3", "-c", hoard, status=137)
    assert "Out of memory" in done.stderr and "48M" in done.stderr
    assert counters(sandbox / "memory.events")["oom_kill"] == 1
    assert [note["limit"] for note in user.notes("ws", "limit.reached")] == ["memory"]
    # systemd stops a unit in which the kernel has killed, unless it is delegated.
    assert systemctl(user, "is-active", sandbox.parent.name) == "active\n"
    assert user.inside("ws", "pgrep -c sleep") == "1\n" and user.engine_pid() == engine


def test_a_sandbox_that_may_nest_cannot_raise_its_limits(user):
    """Its cgroup's files are its own uid's. The kernel guards only those at the top of the writer's
    cgroup namespace, so there must be no cgroup below to make another in."""
    user.configure(sandbox={"nesting": "allow"})
    user.new("--empty", "--name", "ws", "--memory", "48M")
    [sandbox] = sandboxes_in(unit_of(user.engine_pid()))
    script = """
        mount -t cgroup2 own /var/tmp && cd /var/tmp && cat memory.max
        echo max >memory.max; echo max >cgroup.max.descendants
        mkdir below && echo 0 >below/cgroup.procs
        unshare --cgroup sh -c 'echo max >memory.max'; cat memory.max
    """
    nested = ["unshare", "--map-root-user", "--mount", "--cgroup", "sh", "-c", script]
    assert user.paddock("exec", "ws", "--", *nested).stdout == f"{48 << 20}\n" * 2
    assert not (sandbox / "below").exists()
    user.inside("ws", f"exec {HOG}", status=137)


@pytest.mark.parametrize("ending", ["stop", "kill", "systemctl"])
def test_however_the_engine_ends_its_scope_goes_and_the_files_stay(user, ending):
    for name in "busy", "frozen":
        user.new("--empty", "--name", name)
        user.inside(name, "echo mine >file; sleep 4242 >/dev/null 2>&1 &")
    user.paddock("pause", "frozen")
    engine = user.engine_pid()
    scope, processes = unit_of(engine), [engine, *descendants(engine)]
    if ending == "stop":
        user.paddock("engine", "stop")
    elif ending == "kill":
        user.kill_engine()
    else:
        systemctl(user, "stop", scope.name)
    await_removal(scope)
    assert not any(map(is_running, processes))
    until(lambda: scope.name not in systemctl(user, "list-units", "--all"), "the unit to go")
    until(lambda: "flock" not in user.sh("ps -o comm= -u $UID"), "the login to be let go")

    assert user.inside("frozen", "cat file") == "mine\n"
    assert_limits_are_enforced(user, "frozen")


def test_a_programs_own_engine_has_a_scope_for_as_long_as_the_program(user):
    program = """
import glob, os, paddock
empty = paddock.WorkspaceConfig(empty=True)
with paddock.BlockingPaddock(engine="temporary", workspace_config=empty) as p:
    print(p.create_session().run_command("cat /sys/fs/cgroup/memory.max").stdout, end="")
    print(*glob.glob(f"/sys/fs/cgroup/*/*/user@{os.getuid()}.service/*/run-*.scope"))
"""
    lib = user.installation.bin.parent / "lib"
    paths = {"LD_LIBRARY_PATH": str(lib), "PYTHONPATH": str(lib / "python3/dist-packages")}
    limit, scope = user.run("python3", "-c", program, env=paths).stdout.split()
    assert int(limit) == 2 << 30
    until(lambda: not os.path.exists(scope), "the scope to go")
