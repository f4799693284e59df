"""The .deb, installed by apt and dpkg in a throw-away Debian that has only what it depends on."""

import configparser
import json
import shlex
import shutil
import urllib.request

import pytest

import debian
from driver import PATIENCE, User, read_until
from machine import (
    PYTHON_PROGRAM,
    Machine,
    Visitor,
    build_c_examples,
    do_main_job,
    model_variables,
    new_folder,
    send_a_message_from_c,
)
from manual import block

PROFILE = "/etc/apparmor.d/usr.bin.paddock-guest"
UNIT = "/lib/systemd/system/paddock.service"


def install(machine):
    _, command = block("docs/install.md", "make deb").commands({"sudo ": ""})
    machine.sh(command)


@pytest.fixture(scope="module")
def bare(installation, depends):
    root = debian.build(new_folder(installation), f"{depends}, apt, python3")
    with Machine(installation, root) as machine:
        yield machine
    shutil.rmtree(root)


@pytest.fixture
def system(bare):
    """Every test ends by showing that a purge leaves only the user and the state."""
    install(bare)
    yield bare
    bare.sh("dpkg --purge paddock && deluser --quiet paddock && rm -rf /var/lib/paddock")
    assert bare.sh("find /etc /usr /var -path '*paddock*'") == ""


def test_the_main_job_runs_from_it(system, model, version):
    assert system.sh("dpkg-query --show paddock") == f"paddock\t{version}\n"
    assert system.sh("dpkg --verify paddock") == ""
    with Visitor(system) as user:
        user.env |= model_variables(model)
        do_main_job(user, model)
        assert user.json("engine", "status")["web_app"]
        assert user.run("python3", "-c", PYTHON_PROGRAM).stdout == "8\n"
        inside = {
            "PKG_CONFIG_SYSROOT_DIR": system.root,
            "PKG_CONFIG_PATH": system.root / "usr/lib/pkgconfig",
        }
        send_a_message_from_c(user, model, build_c_examples(system.installation, **inside))
    system.sh("""cd /usr/share
        ls -L man/man1/paddock{,d,-agent}.1.gz doc/paddock/{copyright,README.md,docs/install.md} \
            bash-completion/completions/paddock zsh/vendor-completions/_paddock \
            fish/vendor_completions.d/paddock.fish""")


def test_the_unit_is_off_until_asked_for_and_serves_only_loopback(system, installation):
    assert system.sh("find /etc -name paddock.service") == ""
    text = system.sh(f"cat {UNIT}")
    assert text == block("docs/server.md", "[Service]").filled({"/usr/local/": "/usr/"})
    assert system.sh("stat -c '%U %a' /var/lib/paddock") == "paddock 700\n"
    verify = f"systemd-analyze verify --man=no --recursive-errors=no --root={system.root} paddock.service"
    assert debian.output("sh", "-c", f"{verify} 2>&1") == ""

    # No systemd runs here, so its lines are followed by hand.
    unit = configparser.ConfigParser()
    unit.read_string(text)
    service = unit["Service"]
    uid = int(system.sh(f"id -u {service['User']}"))
    operator = User(installation, installation.stage, "root", "auto", "pass")
    operator.cwd, operator.wrapper = "/", system.entering(f"--setuid={uid}", f"--setgid={uid}")
    operator.env = dict(
        [service["Environment"].split("=")], HOME="/var/lib/paddock", PATH="/usr/bin"
    )
    server = operator.start(*shlex.split(service["ExecStart"]))
    try:
        read_until(server.stdout.fileno(), b"serving at http://127.0.0.1:8000\n")
        token = operator.paddock("token", "create").stdout.strip()
        operator.paddock("new", "--empty", "--name", "kept")
        assert operator.inside("kept", "echo inside") == "inside\n"
        request = urllib.request.Request(
            "http://127.0.0.1:8000/v1/workspaces", headers={"X-API-Key": token}
        )
        assert [row["workspace_name"] for row in json.load(urllib.request.urlopen(request))] == [
            "kept"
        ]
    finally:
        server.terminate()
        status = server.wait(PATIENCE)
        operator.run(*shlex.split(service["ExecStopPost"]))
    assert status == 0 and system.sh("cat /var/lib/paddock/engine.log") == ""

    # An upgrade, a removal and a purge each leave the state, and enable nothing.
    system.sh("dpkg --install build/dist/*.deb")
    assert system.sh("find /etc -name paddock.service") == ""
    system.sh("dpkg --remove paddock && test ! -e /usr/lib/python3/dist-packages/paddock")
    assert "still in /var/lib/paddock" in system.sh("dpkg --purge paddock")
    install(system)
    assert [row["workspace_name"] for row in operator.json("ls")] == ["kept"]
    operator.paddock("engine", "stop")


def test_the_profile_is_linked_once_an_apparmor_that_can_read_it_is_installed(system):
    system.sh(f"test ! -L {PROFILE}")
    system.sh("""cd $(mktemp -d) && chmod 755 . && mkdir -p DEBIAN etc/apparmor.d/abi
        touch etc/apparmor.d/abi/4.0
        printf '%s\\n' 'Package: stand-in' 'Version: 4' 'Architecture: all' >DEBIAN/control
        dpkg-deb --build . /tmp/stand-in.deb && dpkg --install /tmp/stand-in.deb""")
    own = system.sh("paddock doctor --apparmor").replace(
        "profile paddock ", "profile usr.bin.paddock-guest "
    )
    assert system.sh(f"cat {PROFILE}") == own and '"/usr/bin/paddock-guest"' in own
    system.sh("dpkg --purge stand-in")
