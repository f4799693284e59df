"""A stand-in's sandbox: a machine with a disk, processes and a network of its own."""

import ctypes
import os
import shutil
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from enclosure import SYSTEM_PATH, Enclosure
from image import VARIABLES, root_folder

CLONE_NEWNET = 0x40000000
# The two ends of its only cable. The far one is in a namespace that has no other.
ADDRESS, NEIGHBOUR = "192.0.2.2", "192.0.2.1"
USERS = {"root": 0, "user": 1000, "daytona": 1001}

BOOT = """
mkdir root && cd root
mount -t overlay -o lowerdir={image},upperdir={disk}/upper,workdir={disk}/work overlay "$PWD"
cd "$PWD"
mount -t proc proc proc
mount -t sysfs -o ro sysfs sys
mount -t tmpfs -o mode=755 tmpfs dev
for name in null zero full random urandom tty; do
    touch dev/$name && mount --bind /dev/$name dev/$name
done
mkdir dev/pts && mkdir -m 1777 dev/shm
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx && ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin && ln -s fd/1 dev/stdout && ln -s fd/2 dev/stderr
grep -q ^daytona: etc/passwd || echo daytona:x:1001:1001::/home/daytona:/bin/sh >>etc/passwd
mkdir -p home/daytona && chown 1001:1001 home/daytona
mkdir -p .old && pivot_root . .old && cd / && hash -r && umount -l /.old && rmdir /.old
"""

# No process can make a user namespace from within a chroot.
CELL = "/dev/.cell"
MAKE_CELL = f"mkdir {CELL} && mount -o rbind / {CELL}\n"

# It takes only the form that needs no terminal, and forgets the variables as the real one does.
SUDO = f"""#!/bin/sh
[ "$1" = -n ] || {{ echo "sudo: a terminal is required" >&2; exit 1; }}
shift
exec /usr/sbin/become --reuid 0 --regid 0 --clear-groups /bin/env -i HOME=/root PATH={SYSTEM_PATH} "$@"
"""


def leave_network():
    assert ctypes.CDLL(None).unshare(CLONE_NEWNET) == 0


class Machine:
    def __init__(self, installation, decoys, can_nest=True, has_sudo=False):
        self.installation = installation
        self.can_nest = can_nest
        self.enclosure = None
        self.connections = []
        self.disk = Path(tempfile.mkdtemp(prefix="disk.", dir=installation.stage / "work"))
        self.upper = self.disk / "upper"
        for folder in ("work", "upper/usr/sbin", "upper/usr/bin", "upper/usr/local/bin"):
            (self.disk / folder).mkdir(parents=True)
        for name in decoys:
            (self.upper / "usr/local/bin" / name).write_text("#!/bin/sh\n: >/tmp/decoy-ran\n")
            (self.upper / "usr/local/bin" / name).chmod(0o755)
        if has_sudo:
            shutil.copy(shutil.which("setpriv"), self.upper / "usr/sbin/become")
            (self.upper / "usr/sbin/become").chmod(0o4755)
            (self.upper / "usr/bin/sudo").write_text(SUDO)
            (self.upper / "usr/bin/sudo").chmod(0o755)

    def boot(self):
        setup = BOOT.format(image=root_folder(self.installation), disk=self.disk)
        setup += "" if self.can_nest else MAKE_CELL
        enclosure = Enclosure(self.installation, "hosted", setup, has_own_network=True)
        self.enclosure = enclosure.__enter__()
        # One thread stays at the far end, where it makes sockets.
        self.far_end = ThreadPoolExecutor(1, initializer=leave_network)
        cable = f"""link add far type veth peer name eth0 netns {enclosure.pid}
            address add {NEIGHBOUR}/24 dev far
            link set far up"""
        options = {"input": cable, "text": True, "check": True}
        self.far_end.submit(subprocess.run, ["ip", "-batch", "-"], **options).result()
        plug = f"""ip link set lo up; ip link set eth0 up; ip address add {ADDRESS}/24 dev eth0
            ip route add default via {NEIGHBOUR}"""
        enclosure.run("sh", "-ec", plug)

    def halt(self):
        """Its processes end, and its disk stays."""
        self.cut()
        if enclosure := self.enclosure:
            self.enclosure = None
            enclosure.__exit__()
            self.far_end.shutdown()
            shutil.rmtree(enclosure.folder)

    def discard(self):
        self.halt()
        shutil.rmtree(self.disk)

    def freeze(self, is_frozen):
        self.enclosure.freeze(is_frozen)
        if is_frozen:
            self.cut()

    def cut(self):
        while self.connections:
            try:
                self.connections.pop().shutdown(socket.SHUT_RDWR)
            except OSError:
                continue

    def far_socket(self):
        return self.far_end.submit(socket.socket).result()

    def connect(self, port):
        inner = self.far_socket()
        try:
            inner.settimeout(5)
            inner.connect((ADDRESS, port))
        except OSError:
            inner.close()
            raise
        inner.settimeout(None)
        inner.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return inner

    def start(self, user, argv, variables=None, **streams):
        home = "/root" if user == "root" else f"/home/{user}"
        env = dict(each.split("=", 1) for each in VARIABLES) | {"HOME": home, "USER": user}
        cell = [] if self.can_nest else ["chroot", CELL]
        uid = USERS[user]
        ids = ["/bin/setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]
        ids += [] if self.can_nest else ["--bounding-set=-sys_admin"]
        enter = self.enclosure.entering(env | (variables or {}))
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen([*enter, *cell, *ids, *argv], **pipes | streams)

    def write(self, user, path, content):
        """As both services do it: anybody may read the file, and the folders made for it. Returns
        what went wrong."""
        script = 'umask 022; /bin/mkdir -p "${0%/*}/" && cat >"$0"'
        process = self.start(user, ["/bin/sh", "-c", script, path])
        return process.communicate(content)[1].decode()

    def is_exposed(self, path):
        """Whether a user who has nothing to do with that file can read it."""
        process = self.start("user", ["test", "-r", path])
        process.communicate()
        return process.returncode == 0

    def files(self):
        """All that has been written to its disk, as {path inside: path here}."""
        found = (Path(top, name) for top, _, names in os.walk(self.upper) for name in names)
        regular = (path for path in found if not path.is_symlink() and path.is_file())
        return {f"/{path.relative_to(self.upper)}": path for path in regular}
