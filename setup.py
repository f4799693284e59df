"""Builds the wheel: the Python package, with the programs and the library in paddock/_native."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from setuptools import Command, Distribution, setup
from setuptools.command.build_py import build_py
from setuptools.errors import ModuleError

# Meson must not inherit pip's isolation, which would hide its own modules from it.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def run(*argv: str | Path, **variables: str) -> None:
    if subprocess.run(argv, env=ENVIRONMENT | variables).returncode != 0:
        sys.exit(f"Paddock cannot be built: {argv[0]} failed, for the reason above.")


class BuildWithPrograms(build_py):
    def run(self) -> None:
        run("tools/setup", "--no-apt", "build", "web-if-node")
        # What an earlier build left there would end up in this wheel.
        shutil.rmtree(self.build_lib, ignore_errors=True)
        super().run()
        with tempfile.TemporaryDirectory() as stage:
            run("tools/build", "release", "--install", PREFIX="/usr", DESTDIR=stage)
            prefix = Path(stage, "usr")
            for source in [*prefix.glob("bin/*"), prefix / "lib/libpaddock.so.0"]:
                target = Path(self.build_lib, "paddock/_native", source.relative_to(prefix))
                target.parent.mkdir(parents=True, exist_ok=True)
                run("strip", "-o", target, source)


class WithPrograms(Distribution):
    def has_ext_modules(self) -> bool:
        return True


def wheel_command() -> type[Command]:
    try:
        usual = Distribution().get_command_class("bdist_wheel")
    except ModuleError:
        sys.exit(
            "Without build isolation, Paddock's build needs the Python package `wheel`. Install "
            "it, or on Debian install python3-wheel and make the virtual environment with "
            "--system-site-packages."
        )

    class ForAnyPython(usual):  # type: ignore[valid-type, misc]
        """Not manylinux: it needs this system's libraries. They are loaded through ctypes."""

        def get_tag(self) -> tuple[str, str, str]:
            return "py3", "none", super().get_tag()[2]

    return ForAnyPython


Path("build/python").mkdir(parents=True, exist_ok=True)
setup(
    version=subprocess.check_output(["tools/version"], text=True).strip(),
    distclass=WithPrograms,
    cmdclass={"build_py": BuildWithPrograms, "bdist_wheel": wheel_command()},
    options={"build": {"build_base": "build/python"}, "egg_info": {"egg_base": "build/python"}},
)
