"""Looks at cgroup v2, and at what systemd has made of it."""

from pathlib import Path

from driver import PATIENCE, until

TOP = Path("/sys/fs/cgroup")
HOG = "tail /dev/zero"


def cgroup_of(pid):
    [line] = Path(f"/proc/{pid}/cgroup").read_text().splitlines()
    return TOP / line.removeprefix("0::/")


def unit_of(engine):
    """The cgroup that the engine has divided."""
    assert cgroup_of(engine).name == "engine", cgroup_of(engine)
    return cgroup_of(engine).parent


def sandboxes_in(unit):
    return sorted(unit.glob("paddock-*"))


def counters(file):
    return {name: int(count) for name, count in map(str.split, file.read_text().splitlines())}


def await_removal(unit):
    until(lambda: not unit.exists(), f"{unit} to go", 2 * PATIENCE)


def assert_limits_are_enforced(user, workspace):
    limits = user.json("status", workspace)["limits"]
    for name in "cpus", "memory", "processes":
        assert (limits[name]["enforced"], limits[name]["by"]) == (True, "cgroup v2"), name
