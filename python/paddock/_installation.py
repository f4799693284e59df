"""Where the library and the programs are, and whether this machine can run them."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from paddock.errors import InstallationError

# An installation prefix, which only a wheel has.
PREFIX = Path(__file__).absolute().with_name("_native")
SONAME = "libpaddock.so.0"

# Between them, these need every library that the others do.
PROGRAMS = ("paddockd", "paddock-shell")
# Debian names any other package after its soname. Where one has since gained "t64", apt finds it
# by the old name.
IRREGULAR = {"libglib-2.0.so.0": "libglib2.0-0", "libxml2.so.2": "libxml2", "libz.so.1": "zlib1g"}


def package_of(soname: str) -> str:
    stem, _, version = soname.partition(".so.")
    return IRREGULAR.get(soname) or stem + "-" * stem[-1].isdigit() + version


def missing_libraries(program: Path) -> list[str]:
    """As ldd does. Starting the program would name only the first."""
    try:
        trace = subprocess.run(
            [program],
            env=os.environ | {"LD_TRACE_LOADED_OBJECTS": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except OSError as error:
        raise InstallationError(f"cannot run {program}: {error.strerror}") from error
    return re.findall(r"(\S+) => not found", os.fsdecode(trace.stdout))


def require_system_packages() -> None:
    lacking = {} if shutil.which("git") else {"git": "git"}
    for name in PROGRAMS if PREFIX.exists() else ():
        lacking |= {each: package_of(each) for each in missing_libraries(PREFIX / "bin" / name)}
    if lacking:
        raise InstallationError(
            f"this machine lacks {', '.join(sorted(lacking))}. On Debian or Ubuntu, run "
            f"`sudo apt-get install {' '.join(sorted(lacking.values()))}`"
        )
