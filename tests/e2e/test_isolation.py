"""What a sandbox can and cannot see and do."""

import json
import os
import socket

import pytest

from driver import descendants, process_field

pytestmark = pytest.mark.also_root


def test_has_its_own_namespaces(user):
    script = "cd /proc/self/ns; readlink user mnt pid net ipc uts cgroup"
    inside, outside = user.throwaway(script, "--empty").split(), user.sh(script).split()
    assert len(inside) == 7 and not set(inside) & set(outside)


def test_has_no_privilege(user):
    status = dict(
        line.split(":\t")
        for line in user.throwaway("cat /proc/self/status", "--empty").splitlines()
        if ":\t" in line
    )
    assert {int(status[name], 16) for name in status if name.startswith("Cap")} == {0}
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    assert set(status["Uid"].split()) == {"1000"}


def test_is_never_root_on_the_host(user):
    user.inside(user.new("--empty"), "sleep 300 >/dev/null 2>&1 &")
    inside = descendants(user.engine_pid())
    assert len(inside) == 2
    for pid in inside:
        assert set(process_field(pid, "Uid").split()) == {str(user.uid or 61000)}
        assert int(process_field(pid, "CapEff"), 16) == 0


PROBE = """
import ctypes, errno, fcntl, json, os, platform, socket, termios
libc = ctypes.CDLL(None, use_errno=True)
def result(returned):
    return errno.errorcode[ctypes.get_errno()] if returned < 0 else "ok"
terminal = os.openpty()[1]
print(json.dumps({
    "userns": result(libc.unshare(0x10000000)),
    "mount": result(libc.mount(b"tmpfs", b"/tmp", b"tmpfs", 0, None)),
    "io_uring": result(libc.syscall(425, 1, None)),
    "clone3": result(libc.syscall(435, None, 0)),
    "keyctl": result(libc.syscall({"x86_64": 250, "aarch64": 219}[platform.machine()], 0, -3, 0)),
    "vsock": result(libc.socket(socket.AF_VSOCK, socket.SOCK_STREAM, 0)),
    "tiocsti": result(libc.ioctl(terminal, ctypes.c_ulong(termios.TIOCSTI | 1 << 32), b"x")),
    "tioclinux": result(libc.ioctl(terminal, termios.TIOCLINUX, b"x")),
    "bpf": result(libc.syscall({"x86_64": 321, "aarch64": 280}[platform.machine()], 0, None, 0)),
    "tiocgwinsz": result(libc.ioctl(terminal, termios.TIOCGWINSZ, bytes(8))),
    "unix": result(libc.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0)),
}))
"""


def test_seccomp_refuses_what_it_should(user):
    assert json.loads(user.paddock("run", "--empty", "--", "python3", "-c", PROBE).stdout) == {
        "userns": "EPERM",
        "mount": "ENOSYS",
        "io_uring": "ENOSYS",
        "clone3": "ENOSYS",
        "keyctl": "ENOSYS",
        "vsock": "ENOSYS",
        "tiocsti": "EPERM",
        "tioclinux": "EPERM",
        "bpf": "ENOSYS",
        "tiocgwinsz": "ok",
        "unix": "ok",
    }


def test_ordinary_programs_run_under_the_filter(user):
    program = (
        "import asyncio, multiprocessing as m, time\n"
        "asyncio.run(asyncio.to_thread(time.sleep, 0.2))\n"
        "print(m.Pool(2).map(abs, [-1, -2]))"
    )
    script = f"""
        python3 -c '{program}'
        echo 'int main(void) {{ return 0; }}' | cc -x c - && ./a.out
        node -e 'console.log(6 * 7)'
        whoami; echo hi > /dev/stdout; cat /dev/stdin
    """
    assert user.throwaway(script, "--empty", input=b"in") == "[1, 2]\n42\nsandbox\nhi\nin"


def test_inherits_no_variable_and_no_descriptor(user):
    read_end, write_end = os.pipe()
    leaky = {"env": {"MY_TOKEN": "secret", "SSH_AUTH_SOCK": "/x"}, "pass_fds": [write_end]}
    variables = user.paddock("run", "--empty", "--", "env", **leaky).stdout.splitlines()
    assert {line.split("=")[0] for line in variables} == {
        *("HOME", "USER", "LOGNAME", "LANG", "PATH"),
        *("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "OPENAI_API_KEY", "OPENAI_BASE_URL"),
        *("NPM_CONFIG_PREFIX", "PNPM_HOME", "PIP_BREAK_SYSTEM_PACKAGES", "UV_LINK_MODE"),
        "NODE_OPTIONS",
    }
    listing = user.paddock("run", "--empty", "--", "ls", "-l", "/proc/self/fd", **leaky).stdout
    targets = [line.split(" -> ")[1] for line in listing.splitlines()[1:]]
    assert [target.split(":")[0] for target in targets[:3]] == ["pipe"] * 3
    assert len(targets) == 4  # The fourth is the one that ls reads the folder by.

    # Nor does the engine that this client started hold the pipe.
    os.close(write_end)
    assert os.read(read_end, 1) == b""
    os.close(read_end)


def test_the_guest_is_out_of_a_workloads_reach(user):
    script = """
        kill -9 1; kill -STOP 1; kill -9 -1 || true
        for part in environ mem fd/3 exe; do ! cat /proc/1/$part 2>/dev/null || echo "read $part"; done
    """
    workspace = user.new("--empty")
    assert user.inside(workspace, script) == ""
    assert user.inside(workspace, "echo alive") == "alive\n"


def test_sees_nothing_of_the_hosts_home_or_the_checkout(user, repo):
    user.write(user.home / "planted-secret", "planted")
    user.write(user.home / ".ssh/id_ed25519", "planted")
    user.write(user.folder / "planted-in-tmp", "planted")
    user.write("planted.log", "ignored by git")
    found = user.throwaway(f"""
        find / -path /usr -prune -o -path /proc -prune -o \\( -name 'planted*' -o -name id_ed25519 \\
            -o -name numbers.txt -o -name paddock.db \\) -print 2>/dev/null || true
        ls -d {user.home} {repo} 2>/dev/null || true
    """)
    assert found.split() == ["/workspace/numbers.txt"]


def test_only_its_own_folders_are_writable(user, repo):
    mounts = [line.split() for line in user.throwaway("cat /proc/self/mountinfo").splitlines()]
    assert {mount[4] for mount in mounts if not mount[5].startswith("ro")} == {
        *("/workspace", "/home/sandbox", "/tmp", "/var/tmp"),
        *("/dev/shm", "/dev/pts", "/proc"),
    }
    assert all("nosuid" in mount[5] for mount in mounts)
    script = "for f in / /usr /etc /dev /run/paddock/history; do ! touch $f/x 2>&1; done"
    assert user.throwaway(script).count("Read-only file system") == 5


def test_etc_is_generated(user):
    script = "cut -d: -f1 /etc/passwd; hostname; ls -A /etc /etc/ssl"
    seen = user.throwaway(script, "--empty").split()
    assert seen[:4] == ["sandbox", "root", "nobody", "paddock"]
    private = {"shadow", "ssh", "private", "npmrc", "pip.conf", "environment", "machine-id", "apt"}
    assert "alternatives" in seen and not private & set(seen)


def test_home_and_tmp_are_each_workspaces_own(user):
    first, second = user.new("--empty"), user.new("--empty")
    user.inside(first, "touch ~/mine /tmp/mine /var/tmp/mine /dev/shm/mine")
    script = "find ~ /tmp /var/tmp /dev/shm -name mine"
    assert len(user.inside(first, script).split()) == 4
    assert user.inside(second, script) == ""


def test_has_no_route_out(user):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        reach = f"echo > /dev/tcp/127.0.0.1/{listener.getsockname()[1]}"
        user.sh(reach)
        user.throwaway(reach, "--empty", status=1)
    script = "tail -n +3 /proc/net/dev | cut -d: -f1; tail -n +2 /proc/net/route"
    assert user.throwaway(script, "--empty").split() == ["lo"]


def test_history_is_lent_but_stashes_and_other_drafts_are_not(user, repo):
    user.sh("""
        git tag v1 && git commit -q --allow-empty -m second
        echo stashed-secret > numbers.txt && git stash -q
        echo staged-secret > once && git add once && git rm -qf once
    """)
    user.inside(user.new(), "echo drafted-secret > draft.txt", "--keep")
    script = "git log --format=%s; git describe --tags --abbrev=0; git cat-file --batch-all-objects --batch"
    seen = user.throwaway(script)
    assert seen.startswith("second\nfirst\nv1\n") and "guide" in seen
    assert "secret" not in seen


def test_the_host_runs_nothing_that_a_sandbox_wrote(user, repo):
    mark = user.folder / "ran"
    user.inside(
        user.new("--name", "ws"),
        f"""
        echo '* filter=trap diff=trap merge=trap' > .gitattributes
        for key in filter.trap.clean filter.trap.smudge diff.trap.textconv core.fsmonitor; do
            git config $key 'touch {mark}'
        done
        mkdir -p .git/hooks && printf '#!/bin/sh\\ntouch {mark}' > .git/hooks/post-index-change
        chmod +x .git/hooks/*
        echo more >> numbers.txt
    """,
        "--keep",
    )
    user.paddock("diff")
    user.paddock("apply")
    assert user.draft("ws") == {".gitattributes": "added", "numbers.txt": "modified"}
    assert not mark.exists()


def test_the_host_follows_no_link_that_a_sandbox_made(user, repo):
    user.write(user.home / "private/guide.md", "host-secret")
    user.inside(
        user.new("--name", "ws"),
        f"""
        rm -r docs && ln -s {user.home}/private docs
        ln -s {user.home}/private/guide.md link
        ln -sf {user.home}/private/guide.md .gitattributes
    """,
        "--keep",
    )
    assert user.draft("ws") == {
        ".gitattributes": "added",
        "docs": "added",
        "docs/guide.md": "deleted",
        "link": "added",
    }
    assert "host-secret" not in user.paddock("diff").stdout
    user.paddock("apply")
    assert (repo / "docs").is_symlink()
    user.paddock("rm", "ws")
    user.paddock("engine", "stop")
    assert (user.home / "private/guide.md").read_text() == "host-secret"
