"""Namespaces for a daemon, so that all it starts, mounts and writes ends with the test.

They lie within the tests' own network namespace, which has no route out.
"""

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

from driver import read_until, until

CGROUPS = Path("/sys/fs/cgroup")
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"

# $1 is a folder of its own. Daemons write to all of these by default, and set sysctls that would
# be the whole machine's.
HIDE_HOST = """
cd "$1"
mount -t tmpfs -o mode=755 tmpfs /run && mkdir /run/home
mount -t tmpfs tmpfs /dev/shm
for folder in var/lib var/log opt; do mkdir -p $folder && mount --bind $folder /$folder; done
cp -a /etc . && mount --bind etc /etc
for folder in kernel vm fs; do mount --bind -o ro /proc/sys/$folder /proc/sys/$folder; done
[ ! -e /dev/kmsg ] || mount --bind /dev/null /dev/kmsg
umount --recursive /sys && mount -t sysfs -o ro sysfs /sys
"""


def own_cgroups():
    """For each hierarchy: its controllers, where it is mounted, and our cgroup in it."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    for _, controllers, path in lines:
        name = controllers.removeprefix("name=") or ("unified" if len(lines) > 1 else "")
        if (CGROUPS / name).is_dir():
            yield controllers, CGROUPS / name, CGROUPS / name / path.lstrip("/")


def mount_cgroups():
    """Inside a cgroup namespace, a new mount shows only what is beneath it."""
    script = f"mount -t tmpfs tmpfs {CGROUPS}\n"
    for controllers, place, _ in own_cgroups():
        options = ("none," if "=" in controllers else "") + controllers
        kind = f"cgroup -o {options}" if controllers else "cgroup2"
        script += f"mkdir -p {place} && mount -t {kind} cgroup {place}\n"
    return script


class Enclosure:
    """`setup` is a script to run inside, before anything else. `path` comes first on its PATH."""

    def __init__(self, installation, name, setup="", path=(), has_own_network=False):
        self.folder = Path(tempfile.mkdtemp(prefix=f"{name}.", dir=installation.stage / "work"))
        self.folder.chmod(0o755)
        self.setup = setup
        self.env = {"HOME": "/run/home", "PATH": ":".join([*map(str, path), SYSTEM_PATH])}
        self.kinds = ["--mount", "--pid", "--uts", "--ipc", "--cgroup"]
        self.kinds += ["--net"] * has_own_network
        self.cgroups = [ours / f"paddock-{self.folder.name}" for _, _, ours in own_cgroups()]
        self.started = []

    def joining(self):
        script = 'while [ "$1" != -- ]; do echo 0 >"$1/cgroup.procs"; shift; done; shift; exec "$@"'
        return ["sh", "-ec", script, "join", *self.cgroups, "--"]

    def __enter__(self):
        for cgroup in self.cgroups:
            cgroup.mkdir()
            for name in ("cpuset.cpus", "cpuset.mems"):
                if (cgroup / name).exists() and (cgroup.parent / name).exists():
                    (cgroup / name).write_text((cgroup.parent / name).read_text())
        # Its first process reaps orphans, and ends once we have.
        script = f"{HIDE_HOST}{mount_cgroups()}{self.setup}\nmount --make-rshared /\n"
        script += "echo enclosed; read -r _"
        argv = ["unshare", *self.kinds, "--fork", "--kill-child", "--mount-proc"]
        self.holder = subprocess.Popen(
            [*self.joining(), *argv, "bash", "-euc", script, "enclosure", self.folder],
            env=self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        try:
            read_until(self.holder.stdout.fileno(), b"enclosed\n")
        except BaseException:
            self.__exit__()
            raise
        self.pid = int(Path(f"/proc/{self.holder.pid}/task/{self.holder.pid}/children").read_text())
        return self

    def __exit__(self, *_):
        self.freeze(False, everything=True)
        self.holder.stdin.close()
        self.holder.wait()
        for process in self.started:
            process.wait()
        until(self.remove_cgroups, "its cgroups to empty")

    def remove_cgroups(self):
        for cgroup in self.cgroups:
            for folder, _, _ in os.walk(cgroup, topdown=False):
                with contextlib.suppress(OSError):
                    os.rmdir(folder)
        return not any(cgroup.exists() for cgroup in self.cgroups)

    def freeze(self, is_frozen, everything=False):
        version_1 = [cgroup for cgroup in self.cgroups if (cgroup / "freezer.state").exists()]
        name = "freezer.state" if version_1 else "cgroup.freeze"
        words = ("THAWED", "FROZEN") if version_1 else ("0", "1")
        for cgroup in version_1 or self.cgroups:
            for file in cgroup.glob(f"**/{name}" if everything else name):
                with contextlib.suppress(FileNotFoundError):
                    file.write_text(words[is_frozen])

    def entering(self, env=None):
        """What to put before a command in order to run it inside."""
        variables = [f"{name}={value}" for name, value in (self.env | (env or {})).items()]
        enter = ["nsenter", "--target", str(self.pid), *self.kinds, "--root", "--wd"]
        return [*map(str, self.joining()), *enter, "env", "-i", *variables]

    def run(self, *argv, env=None, check=True, **options):
        argv = [*self.entering(env), *argv]
        done = subprocess.run(argv, capture_output=True, text=True, timeout=120, **options)
        assert not check or done.returncode == 0, f"{argv}\n{done.stdout}{done.stderr}"
        return done

    def start(self, name, *argv, env=None):
        """A daemon. What it prints goes to NAME.log in the folder."""
        with (self.folder / f"{name}.log").open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.started.append(subprocess.Popen([*self.entering(env), *argv], **streams))
        return self.started[-1]
