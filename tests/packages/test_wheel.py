"""The wheel that `make wheel` has built."""

import platform
import re
import shutil
import zipfile

import debian
from machine import PYTHON_PROGRAM, Machine, Visitor, do_main_job, model_variables, new_folder
from manual import block

PROGRAMS = ["paddock", "paddock-guest", "paddock-shell", "paddockd"]


def test_it_says_what_it_is(wheel, version):
    assert wheel.name == f"paddock-{version}-py3-none-linux_{platform.machine()}.whl"
    with zipfile.ZipFile(wheel) as archive:
        assert b"Root-Is-Purelib: false" in archive.read(f"paddock-{version}.dist-info/WHEEL")
        names = archive.namelist()
    native = [name.removeprefix("paddock/_native/") for name in names if "_native" in name]
    assert sorted(native) == [*(f"bin/{name}" for name in PROGRAMS), "lib/libpaddock.so.0"]
    assert {"paddock/py.typed", f"paddock-{version}.dist-info/LICENSE"} <= set(names)


def test_the_main_job_runs_in_a_fresh_environment(machine, installation, model):
    with Visitor(machine, "~/venv/bin") as user:
        _, *commands = block("docs/install.md", "make wheel").commands()
        user.sh("\n".join(commands), cwd=installation.stage)
        user.paddock("engine", "stop")
        user.env |= model_variables(model)
        do_main_job(user, model)
        assert user.json("engine", "status")["web_app"]
        # The library must find the engine's program too.
        user.paddock("engine", "stop")
        assert user.run("python", "-c", PYTHON_PROGRAM).stdout == "8\n"


def test_it_names_the_packages_that_a_bare_system_lacks(installation, wheel, model):
    """With those and no others, it works."""
    site = new_folder(installation)
    debian.output("/usr/bin/python3", "-m", "pip", "install", "--no-index", "--target", site, wheel)

    root = debian.build(new_folder(installation), "python3")
    with Machine(installation, root) as machine:
        attempt = f"PYTHONPATH={site} {{}} 2>&1 && exit 1 || true"
        said = machine.sh(attempt.format(f"{site}/bin/paddock doctor"))
        raised = machine.sh(attempt.format(f"python3 -c '{PYTHON_PROGRAM}'"))
    shutil.rmtree(root)
    assert said.startswith("paddock: ") and said.count("\n") == 1
    assert said.removeprefix("paddock: ") in raised
    named = re.search(r"apt-get install ([^`]+)`", said)[1].split()
    assert {"git", "libglib2.0-0", "libmicrohttpd12"} <= set(named)

    root = debian.build(new_folder(installation), ",".join(["python3", *named]))
    with Machine(installation, root) as machine, Visitor(machine, site / "bin") as user:
        user.env |= model_variables(model) | {"PYTHONPATH": str(site)}
        do_main_job(user, model)
    shutil.rmtree(root)
