"""A developer's own work, in a sandbox and outside."""

import os
from pathlib import Path

import registry
from programs import SITE, inside, output, paddock
from table import compare, of_the_time
from timing import size

# Paddock's own guest, which bench/run has copied here.
COMPILE = (
    f"ls src/*/*.c | head -{size(100, 6)} | "
    "xargs -P 2 -n 1 sh -c 'cc -O2 -D_GNU_SOURCE -Isrc -c $0 -o ${0%.c}.o' && rm src/*/*.o"
)


def compile_guest() -> None:
    paddock("new", "--name", "ws")
    build = ["sh", "-c", COMPILE]
    compare(("A compile", inside("ws", *build)), ("Outside", build), size(21, 3), of_the_time(1.05))


def npm() -> None:
    """Every round starts with no cache and no node_modules."""
    packages, project = size(300, 20), Path.home() / "project"
    registry.publish(SITE, packages, project)
    os.chdir(project)
    paddock("new", "--name", "ws", "--allow", SITE)
    install = ["npm", "ci", f"--registry=http://{SITE}", "--no-audit", "--no-update-notifier"]
    clear = ["sh", "-c", "rm -rf node_modules ~/.npm"]

    def clear_both() -> None:
        for command in inside("ws", *clear), clear, ["sync"]:
            output(*command)

    files = packages * registry.FILES_IN_PACKAGE
    ours = f"`npm ci` of {packages} packages, with {files:,} files", inside("ws", *install)
    compare(ours, ("Outside", install), size(11, 2), of_the_time(1.25), clear_both)
