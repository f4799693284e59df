"""Checks that each folder of src/ includes only from the rows below its own."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROWS = [
    {"server", "cli"},
    {"api", "client"},
    {"engine"},
    {"harness"},
    {"gateway"},
    {"account"},
    {"sandbox", "repo", "rootfs", "store"},
    {"provider", "environment"},
    {"http", "policy"},
    {"base"},
    {"jail", "guest", "station"},
    {"wire"},
]

# Narrower than the rows alone, so that each program links only what it needs.
ONLY = {"cli": {"client", "base"}, "client": {"base", "wire"}}

# These make up paddock-guest, and nothing else may depend on them.
INSIDE = {"jail", "guest", "station"}

# The one file that joins the folders of a row.
EXCEPTIONS = {("guest/main.c", "jail"), ("guest/main.c", "station")}

# Who may use each library's header.
LIBRARIES = {
    "sqlite3.h": {"store"},
    "archive.h": {"rootfs"},
    "curl/curl.h": {"http"},
    "microhttpd.h": {"http"},
    "gnutls/gnutls.h": {"http"},
    "wslay/wslay.h": {"http"},
    "zlib.h": {"http"},
    "sodium.h": {"account", "base"},
    "yaml.h": {"provider"},
    "libxml/parser.h": {"provider"},
    "glib.h": set().union(*ROWS) - INSIDE - {"wire"},
    "jansson.h": {"base"},
}


def allowed_for(folder: str) -> set[str]:
    row = next(number for number, folders in enumerate(ROWS) if folder in folders)
    below: set[str] = set().union(*ROWS[row + 1 :])
    return ONLY.get(folder, below - INSIDE) | {folder}


def violations(source: Path) -> Iterator[str]:
    for file in sorted(source.rglob("*.[ch]")):
        name = file.relative_to(source)
        folder = name.parts[0]
        if not any(folder in row for row in ROWS):
            yield f"{file}: {folder}/ is in no row"
            continue
        for quote, header in re.findall(
            r'^\s*#\s*include\s*(["<])([^">]+)', file.read_text(), re.M
        ):
            target = header.split("/")[0]
            if quote == '"' or (source / header).exists():
                fits = target in allowed_for(folder) or (str(name), target) in EXCEPTIONS
            else:
                fits = folder in LIBRARIES.get(header, {folder})
            if not fits:
                yield f"{file}: {folder}/ may not include {header}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(sys.argv[1]))) or 0)
