"""A machine with a real sshd, and with a disk, processes and a network of its own."""

import contextlib
import fcntl
import os
import re
import shutil
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

import image
from enclosure import Enclosure

# $1 is the enclosure's folder. It ends with the machine's files mounted on the current folder.
MOUNT = """
ip link set lo up
mkdir root
mount -t overlay -o lowerdir={layers},upperdir={disk}/files,workdir={disk}/work overlay root
cd root
mount -t proc proc proc
mount -t tmpfs -o mode=755 tmpfs run && mkdir run/sshd
mount -t tmpfs -o mode=755 tmpfs dev
for each in null zero full random urandom tty; do touch dev/$each; mount --bind /dev/$each dev/$each; done
mkdir dev/pts && mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts && ln -s pts/ptmx dev/ptmx
ln -s /proc/self/fd dev/fd
mkdir -p old && pivot_root . old && cd / && hash -r && umount -l /old
"""
# The kernel makes no user namespace for a process in a chroot.
CHROOT = "mkdir -p /jail && mount --make-rprivate / && mount --rbind / /jail"


def sshd_layer(installation):
    """What goes over the image to give it an sshd. It is shared, so it must not be changed."""
    folder, servers = installation.stage / "work/sshd-layer", installation.stage / "servers"
    with (installation.stage / "work/sshd-layer.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if folder.exists():
            return folder
        # Since OpenSSH 9.8 it is several programs.
        programs = [servers / "usr/sbin/sshd", *servers.glob("usr/lib/openssh/sshd-*")]
        for program in programs:
            (folder / program.relative_to(servers)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(program, folder / program.relative_to(servers))
        (folder / "usr/lib").mkdir(exist_ok=True)
        found = image.output("env", f"LD_LIBRARY_PATH={next(servers.rglob('libwrap.so.0')).parent}", "ldd", *programs)  # fmt: skip
        for library in set(re.findall(r"=> (/\S+) \(0x", found)):
            shutil.copy(library, folder / "usr/lib")
    return folder


def make_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return Path(f"{path}.pub").read_text()


class Listener:
    """Gives each connection to a function."""

    def __init__(self, address, serve):
        self.socket = socket.create_server(address)
        self.address = self.socket.getsockname()
        self.thread = threading.Thread(target=self.accept, args=(serve,), daemon=True)
        self.thread.start()

    def accept(self, serve):
        with contextlib.suppress(OSError):
            while True:
                with self.socket.accept()[0] as connection:
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    serve(connection)

    def close(self):
        self.socket.shutdown(socket.SHUT_RDWR)
        self.thread.join()
        self.socket.close()


class Host:
    """Its files last from one boot to the next."""

    def __init__(self, installation, can_nest=True):
        self.installation, self.can_nest = installation, can_nest
        self.disk = Path(tempfile.mkdtemp(prefix="disk.", dir=installation.stage / "work"))
        self.files = self.disk / "files"
        self.layers = [sshd_layer(installation), image.root_folder(installation)]
        self.enclosure = self.listener = None
        (self.disk / "work").mkdir()
        self.accounts = "root:*:0:0::/root:/bin/sh\nsshd:*:990:990::/run/sshd:/bin/false\n"
        self.write("etc/passwd", self.accounts)
        self.write("etc/ssh/sshd_config", "HostKey /etc/ssh/host_key\nAcceptEnv *\n")

    def write(self, path, text, mode=0o644):
        (self.files / path).parent.mkdir(parents=True, exist_ok=True)
        (self.files / path).write_text(text)
        (self.files / path).chmod(mode)

    def add_user(self, name, uid, keys, shell="/bin/sh"):
        home = f"home/{name}" if uid else "root"
        self.write(f"{home}/.ssh/authorized_keys", keys)
        if uid:
            self.accounts += f"{name}:*:{uid}:{uid}::/{home}:{shell}\n"
            self.write("etc/passwd", self.accounts)
            os.chown(self.files / home, uid, uid)

    def boot(self):
        setup = MOUNT.format(layers=":".join(map(str, self.layers)), disk=self.disk)
        self.enclosure = Enclosure(self.installation, "host", setup, has_own_network=True)
        self.enclosure.__enter__()
        if not self.can_nest:
            self.sh(CHROOT)

    def listen(self, address=("127.0.0.1", 0)):
        self.listener = Listener(address, self.serve)
        return self.listener.address

    def serve(self, connection):
        jail = [] if self.can_nest else ["chroot", "/jail"]
        argv = [*self.enclosure.entering(), *jail, "/usr/sbin/sshd", "-ie"]
        with (self.disk / "sshd.log").open("ab") as log:
            streams = {"stdin": connection, "stdout": connection, "stderr": log}
            self.enclosure.started.append(subprocess.Popen(argv, **streams))

    def halt(self):
        if self.listener:
            self.listener.close()
        if self.enclosure:
            self.enclosure.__exit__()
            shutil.rmtree(self.enclosure.folder)
        self.enclosure = self.listener = None

    def sh(self, script):
        return self.enclosure.run("sh", "-ec", script).stdout

    def processes(self):
        """The variables and the arguments of each, as one text."""
        return self.sh("cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null || true")

    def guests(self):
        """The ids of the processes that run a program of Paddock's."""
        listing = self.sh("ls -l /proc/[0-9]*/exe 2>/dev/null || true")
        return re.findall(r"/proc/(\d+)/exe -> .*(?:paddock|guest)", listing)
