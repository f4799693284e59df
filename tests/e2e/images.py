"""Archives to import as images, made of this machine's busybox."""

import io
import re
import shutil
import subprocess
import tarfile
from pathlib import Path


def tar(entries, mode="w"):
    """An entry is a file's content, or the type and the target of anything else."""
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode=mode) as archive:
        for name, content in entries.items():
            entry = tarfile.TarInfo(name)
            entry.mode, entry.uid = 0o4555, 42
            if isinstance(content, tuple):
                entry.type, entry.linkname = content
                archive.addfile(entry)
            else:
                content = content.encode() if isinstance(content, str) else content
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
    return data.getvalue()


def small_root():
    programs = "sh cat ls id echo env find mkdir rm mv wget grep sort touch chown chmod true stat"
    return {
        "usr/bin/busybox": Path(shutil.which("busybox")).read_bytes(),
        "bin": (tarfile.SYMTYPE, "/usr/bin"),
        **{f"bin/{name}": (tarfile.LNKTYPE, "bin/busybox") for name in programs.split()},
        "etc/passwd": "root:x:0:0::/root:/bin/sh\nnode:x:1000:1000::/home/node:/bin/sh\n",
        "etc/resolv.conf": (tarfile.SYMTYPE, "/run/systemd/resolve/stub-resolv.conf"),
        "opt/app/version": "one\n",
        "./opt/app/version": (tarfile.LNKTYPE, "./opt/app/version"),
        "dev/null": (tarfile.CHRTYPE, ""),
    }


def bash_and_libraries(*programs):
    """The entries that an image needs for those programs of the host's to run in it."""
    needed = subprocess.check_output(["ldd", *programs, "/bin/bash"], text=True)
    files = [*re.findall(r"\s(/\S+) \(", needed), "/bin/bash"]
    return {path.lstrip("/"): Path(path).read_bytes() for path in files}


def bring(user, archive, name="small", **options):
    return user.paddock("image", "import", name, "-", input=archive, **options)
