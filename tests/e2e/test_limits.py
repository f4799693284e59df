"""CPUs, memory, processes, time, output and disk. As root these use cgroups where there are any."""

import os
import subprocess
from pathlib import Path

import pytest

from driver import until
from scripted_model import Reply, bash

pytestmark = pytest.mark.also_root

HOG = "python3 -c 'import signal; hoard = bytearray(b\"x\") * ({} << 20); signal.pause()'"


def cgroups_of(pid):
    """Each hierarchy's controllers, with the process's place in it."""
    lines = Path(f"/proc/{pid}/cgroup").read_text().splitlines()
    return dict(line.split(":", 2)[1:] for line in lines)


def cgroup_folders(engine):
    found = subprocess.run(
        ["find", "/sys/fs/cgroup", "-name", f"paddock-{engine}-*"], capture_output=True
    )
    return found.stdout.split()


def test_an_out_of_memory_kill_is_reported_as_one(user):
    user.new("--empty", "--name", "ws", "--memory", "64M")
    done = user.paddock("exec", "ws", "--", "sh", "-c", f"exec {HOG.format(128)}", status=137)
    assert "Out of memory" in done.stderr and "64M" in done.stderr
    done = user.paddock("exec", "ws", "--", "sh", "-c", "kill -9 $$", status=137)
    assert done.stderr == ""
    assert [ended["limit"] for ended in user.notes("ws", "command.ended")] == ["memory", None]
    assert [(e["limit"], e["value"]) for e in user.notes("ws", "limit.reached")] == [
        ("memory", 64 << 20)
    ]


def test_the_memory_limit_is_on_the_total_and_counts_shared_pages_once(user):
    script = f"{HOG.format(40)} & {HOG.format(40)} & {HOG.format(40)} & wait -n"
    assert (
        "Out of memory"
        in user.paddock(
            "run", "--empty", "--memory=100M", "--", "bash", "-c", script, status=137
        ).stderr
    )
    forks = """
import os, time
shared = bytearray(b"x") * (40 << 20)
for _ in range(5):
    if not os.fork():
        time.sleep(0.5); os._exit(0)
assert not any(os.wait()[1] for _ in range(5))
"""
    assert (
        user.paddock("run", "--empty", "--memory=100M", "--", "python3", "-c", forks).stderr == ""
    )


def test_an_agents_command_that_runs_out_is_reported_in_its_turn(user, model):
    model.script["Build"] = [bash(HOG.format(1024)), Reply("It was killed.")]
    assert "Out of memory" in user.paddock("agent", "--empty", "--memory", "600M", "Build").stdout


def test_processes_are_limited_for_each_sandbox_and_it_can_still_be_entered(user):
    user.configure(limits={"processes": 20})
    program = """
import os, signal
count = 0
try:
    while count < 100:
        if not os.fork():
            os.closerange(0, 3); signal.pause()
        count += 1
except BlockingIOError: print(count)
"""
    for name in "one", "two":
        user.new("--empty", "--name", name)
        assert user.paddock("exec", name, "--", "python3", "-c", program).stdout == "18\n"
    user.paddock("exec", "one", "--", "bash", "-c", "kill -9 -1")
    assert user.inside("one", "ls / >/dev/null; echo room") == "room\n"


def test_programs_see_their_share_of_the_machine(user):
    script = "nproc; node -p 'v8.getHeapStatistics().heap_size_limit < 2 ** 29'; df --output=size /dev/shm | tail -1"
    assert user.throwaway(script, "--empty", "--cpus=0.5", "--memory=512M").split() == [
        "1",
        "true",
        "262144",
    ]


def test_status_and_doctor_say_what_is_enforced_and_cgroups_are_the_engines_own(user):
    user.configure(limits={"cpus": 1.5, "disk": "1 GB"})
    user.new("--empty", "--name", "ws", "--memory", "256m")
    limits = user.json("status", "ws")["limits"]
    assert {name: limit["value"] for name, limit in limits.items()} == {
        "cpus": 1.5,
        "memory": 256 << 20,
        "processes": 1024,
        "disk": 1 << 30,
    }
    assert limits["processes"]["enforced"] and not limits["disk"]["enforced"]

    engine = user.engine_pid()
    guest = Path(f"/proc/{engine}/task").glob("*/children")
    own, its = (
        cgroups_of(engine),
        cgroups_of("".join(each.read_text() for each in guest).split()[0]),
    )
    moved = {name: path for name, path in its.items() if path != own[name]}
    assert bool(moved) == limits["memory"]["enforced"] == bool(cgroup_folders(engine))
    assert all(
        os.path.dirname(path) == own[name].removesuffix("/engine") for name, path in moved.items()
    )
    if moved:
        quota = user.inside(
            "ws",
            "cat /sys/fs/cgroup/cpu.max /sys/fs/cgroup/cpu/cpu.cfs_quota_us 2>/dev/null || true",
        )
        assert quota.split()[0] == "150000"

    said = (
        "memory 2G (cgroup" if moved else "best effort: cpus 1.5 (affinity), memory 2G (watchdog)"
    )
    assert said in user.paddock("doctor").stdout
    assert said.replace("2G", "256M") in user.paddock("status", "ws").stdout
    user.kill_engine()
    until(
        lambda: (
            user.paddock("ls") and user.paddock("engine", "stop") and not cgroup_folders(engine)
        ),
        "a sweep",
    )


def test_a_time_out_ends_the_whole_tree_and_no_other(user):
    user.new("--empty", "--name", "ws")
    user.inside("ws", "setsid sleep 301 >/dev/null 2>&1 &")
    script = """
        (setsid sleep 302 &); (env -i setsid sh -c 'trap "" TERM HUP; while :; do sleep 303 & wait; done' &)
        set -m; sleep 304 & until [ "$(pgrep -c sleep)" = 4 ]; do :; done; echo started; wait
    """
    # On a slow machine, the first may end before the tree is whole.
    tries = (
        user.inside("ws", script, "--timeout", each, status=124) for each in ("0.5", "4", "30")
    )
    assert "started\n" in tries
    until(lambda: user.inside("ws", "pgrep -a sleep | cut -d' ' -f3") == "301\n", "the tree to end")


def test_output_can_be_limited(user):
    done = user.paddock("run", "--empty", "--max-output", "1K", "--", "yes", status=137)
    assert done.stdout == "y\n" * 512 and "Too much output" in done.stderr
    user.configure(limits={"output": 4})
    assert user.throwaway("echo abc", "--empty") == "abc\n"
    assert user.throwaway("echo abcd", "--empty", status=137) == "abcd"


@pytest.mark.parametrize("folder", ["/workspace", "/tmp"])
def test_a_sandbox_over_its_disk_limit_is_stopped_and_can_make_room(user, folder):
    user.new("--empty", "--name", "ws", "--disk", "16M")
    script = f"cd {folder}; head -c 40M /dev/zero > big; sleep 300"
    assert "Out of disk" in user.paddock("exec", "ws", "--", "sh", "-c", script, status=137).stderr
    assert user.paddock("exec", "ws", "--", "rm", f"{folder}/big").stderr == ""
    assert user.notes("ws", "command.ended")[0]["limit"] == "disk"


@pytest.mark.only(identity="rootless")
@pytest.mark.parametrize(
    "flag", ["--memory=512", "--memory=lots", "--cpus=0", "--cpus=two", "--disk=1M"]
)
def test_a_limit_that_cannot_be_meant_is_refused(user, flag):
    assert flag.split("=")[0] in user.refused("new", "--empty", flag, status=2)
