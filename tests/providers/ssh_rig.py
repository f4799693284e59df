"""A computer that the user already has, with an ordinary account on it."""

from rig import Rig
from ssh_host import Host, make_key

FOLDER = "/home/worker/.local/state/paddock-sandboxes"


class SshRig(Rig):
    provider = "ssh"
    when_paused = "running"

    def __init__(self, installation, can_nest=True):
        self.host = Host(installation, can_nest)
        self.host_key = make_key(self.host.files / "etc/ssh/host_key")
        self.client_key = make_key(self.host.disk / "client_key")
        self.host.add_user("worker", 1500, self.client_key)
        self.host.add_user("root", 0, self.client_key)

    def __enter__(self):
        self.host.boot()
        self.port = self.host.listen()[1]
        return self

    def __exit__(self, *_):
        self.host.halt()

    def write_config(self, user, more=""):
        """The lines in `more` come first, so they win."""
        keys = user.home / "ssh"
        user.write(
            keys / "config",
            f"{more}\nHost box\nHostName 127.0.0.1\nPort {self.port}\nUser worker\n"
            f"Host *\nIdentityFile {keys}/key\nUserKnownHostsFile {keys}/known\n"
            "KexAlgorithms curve25519-sha256\n",
        )

    def equip(self, user):
        keys = user.home / "ssh"
        user.write(keys / "key", (self.host.disk / "client_key").read_text(), "600")
        user.write(keys / "known", f"[127.0.0.1]:{self.port} {self.host_key}")
        self.write_config(user)
        user.configure(ssh={"host": "box", "config": keys / "config"})

    def machines(self):
        folders = (self.host.files / FOLDER[1:]).glob("*/paddock-*")
        return {folder.name: "running" for folder in folders}

    def destroy(self, name):
        self.host.sh(destruction(f"{FOLDER}/*/{name}"))


def destruction(folder):
    """A script that kills each process whose program is in that folder, and then removes it."""
    return f"""
        folder=$(echo {folder})
        for pid in $(ls -l /proc/[0-9]*/exe 2>/dev/null | grep -F "$folder/" | cut -d/ -f3); do
            kill -9 $pid || true
        done
        rm -rf "$folder"
    """
