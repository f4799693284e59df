"""The classes of escape in docs/security.md that no other file tests, and that table itself."""

import json
import platform
import re
import signal
import socket
import socketserver
import threading

import pytest

from manual import TOP

pytestmark = pytest.mark.only(files="layers", streams="pass")
as_ordinary_user = pytest.mark.only(identity="rootless", files="layers", streams="pass")


def test_every_class_of_escape_names_tests_that_exist():
    section = (TOP / "docs/security.md").read_text().partition("## Known ways out\n")[2]
    rows = re.findall(r"^\| .*", section.partition("\n## ")[0], re.MULTILINE)[1:]
    assert len(rows) == 21
    for row in rows:
        names = re.findall(r"`([^`]+)`", row.split("|")[-2])
        assert names, row
        for file, _, name in (each.partition(": ") for each in names):
            folder, form = ("unit", "TEST({})") if file.endswith(".c") else ("e2e", "def test_{}(")
            assert f"\n{form.format(name)}" in (TOP / "tests" / folder / file).read_text(), name


TYPING = """
import ctypes, errno, os, termios
libc = ctypes.CDLL(None, use_errno=True)
for request in termios.TIOCSTI, termios.TIOCSTI | 1 << 32, termios.TIOCLINUX:
    for path in "/dev/tty", "/dev/null":
        failed = libc.ioctl(os.open(path, os.O_RDWR), ctypes.c_ulong(request), b"x")
        print(failed and errno.errorcode[ctypes.get_errno()])
"""


def test_nothing_can_be_typed_into_a_terminal(user):
    # The kernel has refusals of its own, but for /dev/null that would be ENOTTY.
    screen = user.on_terminal("paddock", "run", "--empty", "--", "python3", "-c", TYPING)
    assert screen.split() == [b"EPERM"] * 6


REACH = """
import json, socket, sys
for family, address in json.loads(sys.argv[1]):
    with socket.socket(family) as peer:
        print(peer.connect_ex(address if isinstance(address, str) else tuple(address)) == 0)
"""


def test_no_socket_of_the_hosts_can_be_reached(user):
    goals = [
        (socket.AF_UNIX, str(user.folder / "bus")),
        (socket.AF_UNIX, f"\0{user.folder}"),
        (socket.AF_INET, ("127.0.0.1", 0)),
        (socket.AF_INET6, ("::1", 0)),
    ]
    listeners = [socket.create_server(address, family=family) for family, address in goals]
    (user.folder / "bus").chmod(0o666)
    bound = [
        (family, address if family == socket.AF_UNIX else listener.getsockname()[:2])
        for (family, address), listener in zip(goals, listeners, strict=True)
    ]
    reach = ["python3", "-c", REACH, json.dumps(bound)]
    assert user.run(*reach).stdout.split() == ["True"] * 4
    assert user.paddock("run", "--empty", "--", *reach).stdout.split() == ["False"] * 4
    assert user.throwaway("find /run /tmp /var/tmp /dev ~ -type s", "--empty") == ""
    for listener in listeners:
        listener.close()


@pytest.fixture
def resolver(user, site):
    """The host's name server. It has an address for each name once, and lists what it is asked."""
    asked = []

    def answer(request, client, _):
        packet, server = request
        end = packet.index(b"\0", 12) + 5
        name, is_for_ipv4 = packet[13 : 13 + packet[12]].decode(), packet[end - 3] == 1
        record = b""
        if is_for_ipv4 and name not in asked:
            record = b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4" + socket.inet_aton(site.address)
        asked.extend([name] * is_for_ipv4)
        head = packet[:2] + bytes([0x81, 0x80, 0, 1, 0, bool(record), 0, 0, 0, 0])
        server.sendto(head + packet[12:end] + record, client)

    user.write("../resolv.conf", f"nameserver {site.address}\n")
    with socketserver.UDPServer((site.address, 53), answer) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        with user.in_namespace(f"mount --bind {user.home}/resolv.conf /etc/resolv.conf"):
            yield asked
        server.shutdown()


@as_ordinary_user
def test_a_lookup_leaves_nothing_and_a_connection_resolves_once(user, site, resolver):
    script = f"""
        getent ahostsv4 secret.{site.name} | grep -c '^198\\.18\\.'
        getent ahostsv4 secret.{site.other} || echo refused
        curl -sS http://once.{site.name}/
    """
    seen = user.throwaway(script, "--empty", "--no-network", "--allow", f"*.{site.name}")
    assert seen == "3\nrefused\nhello\n" and resolver == ["once"]


# These have the same numbers on every architecture, and with no filter they would fail otherwise.
UNLISTED = {"io_uring_setup": 425, "open_tree": 428, "fsopen": 430, "mount_setattr": 442}
CALLS = """
import ctypes, errno, sys
libc = ctypes.CDLL(None, use_errno=True)
for number in sys.argv[1:]:
    libc.syscall(int(number), -1, 0, 0, 0, 0)
    print(errno.errorcode[ctypes.get_errno()])
"""


def test_a_call_that_is_not_listed_does_not_exist_and_another_abi_is_fatal(user):
    calls = ["python3", "-c", CALLS, *map(str, UNLISTED.values())]
    assert "ENOSYS" not in user.run(*calls).stdout.split()[1:]
    assert user.paddock("run", "--empty", "--", *calls).stdout.split() == ["ENOSYS"] * 4
    # x32's getpid. No other architecture has a second ABI within reach of the same instruction.
    status = 128 + signal.SIGSYS if platform.machine() == "x86_64" else 0
    user.paddock("run", "--empty", "--", *calls[:3], str(1 << 30 | 39), status=status)
