"""A small root file system of this machine's own programs, since no registry can be reached."""

import fcntl
import re
import shutil
import subprocess
from pathlib import Path

from enclosure import SYSTEM_PATH

PROGRAMS = "bash dash git curl head setpriv"
VARIABLES = ["PATH=/usr/local/bin:/usr/bin:/bin", "FROM_IMAGE=yes"]


def output(*argv):
    return subprocess.run(argv, capture_output=True, text=True, check=True).stdout


def copy(path, root):
    target = root / str(path).lstrip("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(path, target)


def build(root):
    for folder in [
        "usr/bin",
        "usr/sbin",
        "usr/lib",
        "usr/lib64",
        "etc",
        "root",
        "home",
        "run",
        "var/lib",
        "proc",
        "sys",
        "dev",
    ]:
        (root / folder).mkdir(parents=True)
    for folder in ("tmp", "var/tmp"):
        (root / folder).mkdir()
        (root / folder).chmod(0o1777)
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
    programs = [shutil.which(name, path=SYSTEM_PATH) for name in [*PROGRAMS.split(), "busybox"]]
    libraries = set(re.findall(r"(/\S+) \(0x", output("ldd", *programs[:-1])))
    # Programs that are lent later may still ask for what is now part of libc.
    beside = next(Path(each).parent for each in libraries if "/libc.so" in each)
    libraries |= {
        beside / name for name in ("libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1")
    }
    for path in [*programs, *libraries]:
        copy(path, root)
    (root / "bin/sh").symlink_to("dash")
    for name in output("busybox", "--list").split():
        if not (root / "bin" / name).exists():
            (root / "bin" / name).symlink_to("busybox")
    (root / "etc/passwd").write_text(
        "root:x:0:0::/root:/bin/sh\nuser:x:1000:1000::/home/user:/bin/sh\n"
    )
    (root / "etc/group").write_text("root:x:0:\nuser:x:1000:\n")


def root_folder(installation):
    """It is shared, so it must not be changed."""
    folder = installation.stage / "work/image"
    with (installation.stage / "work/image.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            build(folder)
            output("tar", "-C", folder, "-cf", folder.with_suffix(".tar"), ".")
    return folder


def root_tar(installation):
    return root_folder(installation).with_suffix(".tar")
