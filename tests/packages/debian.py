"""A small Debian, made of packages that this machine has installed, since no mirror can be reached.

It has only what is essential and what is asked for, with their dependencies. So what runs there
shows that its own list of dependencies is whole.
"""

import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

from driver import UNPRIVILEGED

FIELDS = ["Package", "db:Status-Status", "Essential", "Provides", "Pre-Depends", "Depends"]
LEFT_OUT = re.compile(r"/usr/share/(doc|man|info|locale)/")
FOLDERS = ["dev", "proc", "sys", "root", "run", "var/lib/dpkg/info", "var/lib/dpkg/updates"]
DATABASE = Path("var/lib/dpkg")


def output(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{argv}\n{done.stdout}{done.stderr}"
    return done.stdout


def relations(field):
    """The names in a field such as Depends: for each need, the packages that would meet it."""
    return [re.findall(r"(?:^|\|)\s*([\w.+-]+)", need) for need in field.split(",") if need]


@functools.cache
def installed():
    form = "\t".join(f"${{{field}}}" for field in FIELDS) + "\n"
    lines = output("dpkg-query", "--show", f"--showformat={form}").splitlines()
    rows = [dict(zip(FIELDS, line.split("\t"), strict=True)) for line in lines]
    return {row["Package"]: row for row in rows if row["db:Status-Status"] == "installed"}


def with_dependencies(needs):
    rows = installed()
    givers = {name: giver for giver, row in rows.items() for [name] in relations(row["Provides"])}
    givers |= {name: name for name in rows}
    pending = [*needs, *([name] for name, row in rows.items() if row["Essential"] == "yes")]
    chosen = set()
    for need in pending:
        candidates = [givers[name] for name in need if name in givers]
        assert candidates, f"this machine has none of {need}"
        if chosen.isdisjoint(candidates):
            chosen.add(candidates[0])
            row = rows[candidates[0]]
            pending += relations(row["Pre-Depends"]) + relations(row["Depends"])
    return sorted(chosen)


def files_of(packages):
    """By their real folders, since /bin and /lib are links. With the alternatives among them."""
    real = functools.cache(os.path.realpath)
    listed = output("dpkg-query", "--listfiles", *packages).splitlines()
    parts = [os.path.split(path) for path in listed if path[:1] == "/" and not LEFT_OUT.match(path)]
    paths = {os.path.join(real(folder), name) for folder, name in parts} - {"/."}
    for choice in Path("/etc/alternatives").iterdir():
        program = Path("/usr/bin", choice.name)
        if program.is_symlink() and str(program.resolve()) in paths:
            paths |= {str(choice), str(program)}
    return sorted(filter(os.path.lexists, paths | {"/bin", "/sbin", "/lib", "/lib64"}))


def build(root, depends):
    """`depends` is as in a package's Depends. It takes umount to move in."""
    packages = with_dependencies(relations(f"{depends}, mount"))
    for folder in FOLDERS:
        (root / folder).mkdir(parents=True)
    records = [
        str(record)
        for record in Path("/", DATABASE, "info").iterdir()
        if record.stem.partition(":")[0] in packages or record.name == "format"
    ]
    copy = 'tar -c --no-recursion --verbatim-files-from -T - | tar -xp -C "$0"'
    output(
        "bash", "-o", "pipefail", "-c", copy, root, input="\n".join(files_of(packages) + records)
    )
    (root / DATABASE / "status").write_text(output("dpkg-query", "--status", *packages))
    for name in ("passwd", "group"):
        shutil.copy(f"/usr/share/base-passwd/{name}.master", root / "etc" / name)
    with (root / "etc/passwd").open("a") as accounts:
        accounts.write(f"tester:*:{UNPRIVILEGED}:{UNPRIVILEGED}::/nonexistent:/bin/sh\n")
    return root
