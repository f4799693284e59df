"""The cross-compiled guest on an arm64 kernel, as a remote machine of this x86-64 engine."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from driver import read_until

CHECKOUT = Path(os.environ["CHECKOUT"])
BUILT = CHECKOUT / "build/arm64/src"
CC = ["aarch64-linux-gnu-gcc", "-D_GNU_SOURCE"]
PORTS = 24


def output(*argv, **options):
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def run_there(installation):
    """The command that runs a script in the machine."""
    folder, own = Path(tempfile.mkdtemp(dir=installation.stage / "work")), CHECKOUT / "tests/vm"
    folder.chmod(0o777)
    (folder / "stage").mkdir()
    shutil.copy(own / "serial_ports", folder / "stage")
    sources = [own / "decide.c", BUILT / "seccomp_program.c"]
    output(*CC, "-Wall", "-Werror", "-static", *sources, "-o", folder / "stage/decide")
    output("mke2fs", "-qt", "ext4", "-d", folder / "stage", folder / "disk", "16M")
    argv = [own / "boot", "arm64", folder / "disk", f"first=/stage/serial_ports ports={PORTS}"]
    argv += ["-device", "virtio-serial-pci"]
    for port in range(PORTS):
        argv += ["-chardev", f"socket,id=p{port},path={folder}/{port}.free,server=on,wait=off"]
        argv += ["-device", f"virtserialport,chardev=p{port}"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, umask=0) as machine:
        try:
            read_until(machine.stdout.fileno(), b"The ports are open.")
            yield [sys.executable, str(Path(__file__).with_name("serial_run.py")), str(folder)]
        finally:
            machine.terminate()


def listed(name):
    return set(re.sub("#.*", "", (CHECKOUT / "data" / name).read_text()).split())


def call_names():
    """By their numbers, as the kernel's headers for arm64 have them."""
    text = output(*CC, "-dM", "-E", "-include", "asm/unistd.h", "-", input="")
    macros = dict(re.findall(r"#define (__NR\w+) (\w+)\n", text))
    calls = {name: value for name, value in macros.items() if name.startswith("__NR_")}
    return {macros.get(value, value): name.removeprefix("__NR_") for name, value in calls.items()}


def test_the_kernel_decides_each_call_as_the_lists_say(run_there):
    names = call_names()

    def decided(which):
        said = output(*run_there, f"/stage/decide {which}", stdin=subprocess.DEVNULL)
        found = {}
        for call, decision in map(str.split, said.splitlines()):
            found.setdefault(decision, set()).add(names.get(call, call))
        return found

    usual, nesting, builder, no_set_id = map(decided, ["usual", "nesting", "builder", "no_set_id"])
    typing, users = {"tiocsti", "tioclinux"}, {"clone-user", "unshare-user"}
    set_id = {"chmod-setuid", "create-setgid", "tmpfile-setuid"}
    allowed = listed("syscalls.list") & set(names.values())
    assert len(allowed) > 200
    allowed |= set_id | {"socket-inet", "socketpair-unix", "open-folder"}
    assert usual.keys() == nesting.keys() == {"allowed", "EPERM", "ENOSYS"}
    assert (usual["allowed"], usual["EPERM"]) == (allowed, typing | users)
    assert nesting["allowed"] == allowed | users | listed("syscalls_nesting.list")
    assert nesting["EPERM"] == typing
    assert builder.keys() == {"allowed", "pretended"}
    assert builder["pretended"] == {"fchown", "fchownat", "setgroups"} | {
        f"set{which}{kind}id" for which in ("", "re", "res") for kind in "ug"
    }
    del no_set_id["allowed"]
    assert no_set_id == {"EPERM": set_id, "ENOSYS": {"openat2"}}


def test_the_engine_asks_for_that_guest_and_then_works_there(user, repo, site, run_there):
    example = shutil.copy(CHECKOUT / "examples/provider/folders", user.folder)
    provider = f"""#!/bin/sh
        [ "$1" != run ] || exec {" ".join(run_there)} "$3"
        exec {example} "$@"
    """
    user.write(user.home / "provider", provider, "755")
    user.configure(sandbox={"provider": f"exec:{user.home}/provider"})
    place = user.installation.bin / "paddock-guest-aarch64"
    said = user.refused("run", "--", "true", status=125)
    assert f"processor is aarch64, and there is no guest for that at {place}" in said
    shutil.copy(BUILT / place.name, place)

    user.new("--name", "ws", "--memory", "48M", "--allow", site.name)
    assert user.json("status", "ws")["isolation"] == "nested"
    script = f"""
        uname -m; id -u; grep -E '^(CapBnd|Seccomp):' /proc/self/status | cut -f2
        busybox unshare -U true 2>&1 | grep -o 'not permitted' || true
        busybox wget -qO- http://{site.name}/
        busybox nslookup -type=a {site.other} 2>&1 | grep -o NXDOMAIN || true
        mv docs manual; printf '\\377\\200' >$'\\351'; sleep 4242 >/dev/null 2>&1 &
    """
    seen = user.inside("ws", script, "--keep").splitlines()
    assert seen == ["aarch64", "1000", "0" * 16, "2", "not permitted", "hello", "NXDOMAIN"]
    assert b"/dev/pts/0" in user.on_terminal("paddock", "exec", "ws", "--", "tty")
    user.inside("ws", "busybox setsid sleep 300 & wait", "--timeout", "1", status=124)
    assert (
        "Out of memory" in user.paddock("exec", "ws", "--", "tail", "/dev/zero", status=137).stderr
    )
    user.paddock("pause", "ws")
    assert user.inside("ws", "busybox pidof sleep | wc -w") == "1\n"
    user.paddock("apply", "ws")
    assert (repo / "manual/guide.md").read_text() == "guide\n" and not (repo / "docs").exists()
    assert (repo / os.fsdecode(b"\xe9")).read_bytes() == b"\xff\x80"
    user.paddock("rm", "ws")
