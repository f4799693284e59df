"""What E2B and Daytona must both do."""

import signal
import socket

import pytest

from conformance import kill_engine, names
from daytona_stand_in import Daytona
from driver import until
from e2b_stand_in import E2b
from hosted_machine import NEIGHBOUR
from hosted_stand_in import NAME, OWNER, Answer, Refusal

HELLO = ("run", "--empty", "--", "echo", "hello")


@pytest.fixture(scope="module", params=[E2b, Daytona])
def rig(request, installation):
    with request.param(installation) as stand_in:
        yield stand_in


@pytest.fixture(autouse=True)
def strictly(request, rig):
    with rig.during(request):
        yield


def variable(rig, name):
    return f"{rig.provider.upper()}_{name}"


def test_the_vendors_sdk_makes_every_call_that_paddock_does(user, rig):
    user.configure(daytona={"image": "daytona-medium", "target": "eu"})
    user.new("--name", "ws", "--empty")
    until(lambda: rig.seen("extend"), "the first renewal")
    rig.inject("pause", "cut after")
    user.paddock("pause", "ws")
    user.inside("ws", "true")
    user.paddock(*HELLO)
    user.paddock("engine", "stop")
    ours = rig.usage()
    assert {operation for operation, _ in ours} == {operation for operation, _ in rig.routes}

    rig.requests.clear()
    with rig.planted({"planted": "yes"}, 7):
        rig.drive(f"{rig.provider}_sdk.mjs", rig.variables() | {"DAYTONA_TARGET": "eu"})
    rig.clear()
    assert ours <= rig.usage()


def test_a_machine_that_another_key_does_not_find_is_not_given_up(user, rig, monkeypatch):
    def crash_and_use(key):
        kill_engine(user)
        monkeypatch.setattr(rig, "key", key)
        user.env[variable(rig, "API_KEY")] = key

    first = rig.key
    user.new("--name", "ws", "--empty")
    user.inside("ws", "echo unkept > unkept")
    crash_and_use(f"{first}1")
    assert user.inside("ws", "cat unkept") == "unkept\n"
    crash_and_use(f"{first}2")
    rig.destroy(*names(user))
    assert "made with another key" in user.refused("exec", "ws", "--", "true", status=125)
    crash_and_use(f"{first}1")
    assert user.inside("ws", "ls") == ""
    user.paddock("engine", "stop")


def test_every_call_outlasts_every_fault(user, rig):
    for operation, _ in rig.routes:
        rig.inject(operation, "5xx before", "cut before", "cut after")
    # The others may not be made again, once they have had their effect.
    for operation in ("upload", "execute", "dial", "extend", "get"):
        rig.inject(operation, "5xx after")
    user.new("--name", "ws", "--empty")
    until(lambda: len(rig.seen("extend")) > 4, "a renewal")
    user.inside("ws", "echo unkept > unkept")
    assert len(rig.sandboxes) == 1
    machine = rig.only().machine
    user.paddock("pause", "ws")
    assert [*rig.machines().values()] == ["resting"]
    assert user.inside("ws", "cat unkept") == "unkept\n"
    assert rig.only().machine is machine
    assert not [path for path in machine.files() if path.startswith("/tmp/paddock-input")]
    user.paddock("rm", "ws", "--force")
    until(lambda: not rig.machines(), "its machine to be removed")
    assert not rig.planned


@pytest.mark.parametrize("fault", ["cut after", "5xx after", "cut late"])
def test_a_create_that_is_cut_makes_one_machine(user, rig, fault):
    rig.inject("create", fault)
    user.new("--name", "ws", "--empty")
    assert len(rig.sandboxes) == 1


def test_waits_as_long_as_retry_after_says(user, rig):
    rig.inject("create", "429")
    rig.inject("upload", "429")
    assert user.paddock(*HELLO).stdout == "hello\n"
    for first, second in (rig.seen("create"), rig.seen("upload")):
        assert first.status == 429 and second.time - first.time >= 1


def test_a_retry_after_that_is_too_long_is_a_failure(user, rig):
    headers = dict.fromkeys(rig.rate_headers("create"), 3600)
    rig.inject("create", Refusal(429, "Too many requests", headers))
    assert "answered 429: Too many requests" in user.refused("new", "--empty")
    assert len(rig.seen("create")) == 1


def test_orphans_are_found_on_every_page_and_others_are_left(user, rig):
    user.paddock(*HELLO)
    user.paddock("engine", "stop")
    body = rig.seen("create")[0].body
    owner = (body.get("labels") or body["metadata"])[OWNER]
    with (
        rig.planted({OWNER: owner, NAME: "paddock-" + "0" * 20}, 2 * rig.PAGE + 1) as orphans,
        rig.planted({OWNER: "0" * 20, NAME: "paddock-" + "1" * 20}, 2) as theirs,
        rig.planted({}, 2) as unlabelled,
    ):
        user.paddock(*HELLO)
        until(lambda: not orphans(), "the orphans to be removed")
        user.paddock("engine", "stop")

        # As from a service that takes no notice of the filter.
        rig.heeds_filters = False
        user.paddock(*HELLO)
        user.paddock("engine", "stop")
        assert (theirs(), unlabelled(), len(rig.machines())) == (2, 2, 3)


def test_a_failure_half_way_leaves_no_machine(user, rig):
    rig.inject("upload", Refusal(400, "no space left on device"))
    assert "no space left on device" in user.refused("new", "--empty")
    assert rig.seen("create")[0].status < 300
    until(lambda: not rig.machines(), "its machine to be removed")


def test_an_interrupted_start_leaves_no_machine(user, rig):
    with rig.lock:
        command = user.start("paddock", *HELLO)
        until(lambda: rig.seen("create"), "the request to arrive")
        command.send_signal(signal.SIGINT)
    assert command.wait() != 0
    until(lambda: rig.seen("create")[0].status, "the machine to be made")
    until(lambda: not rig.machines(), "its machine to be removed")


def test_the_machine_has_no_key_and_its_sandbox_no_network(user, rig):
    user.new("--name", "ws", "--empty")
    machine = rig.only().machine
    files = machine.files()
    assert "/var/lib/paddock/private/secret" in files
    assert not [name for name, path in files.items() if rig.key.encode() in path.read_bytes()]
    assert rig.key not in user.sh(f"cat {user.state}/machines/*/*")

    with machine.far_socket() as neighbour:
        neighbour.bind((NEIGHBOUR, 80))
        neighbour.listen()
        neighbour.settimeout(0)
        assert user.inside("ws", "ip -o link | cut -d: -f2").split() == ["lo"]
        machine.start("user", ["nc", NEIGHBOUR, "80", "-e", "true"]).communicate()
        neighbour.accept()[0].close()


def test_no_script_goes_by_the_images_path(user, rig):
    rig.decoys = ["sh", "sudo", "id", "rm", "mkdir"]
    user.new("--name", "ws", "--empty")
    files = rig.only().machine.files()
    assert "/usr/local/bin/sudo" in files and "/tmp/decoy-ran" not in files


def test_variables_as_a_dotenv_file_leaves_them(user, rig):
    for name, value in rig.variables().items():
        user.env[name] = f' "{value}{"/" * name.endswith("URL")}"\r'
    assert user.paddock(*HELLO).stdout == "hello\n"


def test_bad_variables_are_named(user, rig):
    key, url = variable(rig, "API_KEY"), variable(rig, "API_URL")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for name, value, words in [
            (key, None, f"{key} is not set. Set it to a key from https://"),
            (key, '""', f"{key} is not set"),
            (key, "hunter2 # mine", f"{key} has a space in it"),
            (key, "e2b_hunter2", f"Check {key}"),
            (url, "127.0.0.1", f"{url} must give a URL"),
            (url, "http://me:hunter2@127.0.0.1", f"{url} must give a URL"),
            (url, f"http://127.0.0.1:{closed.getsockname()[1]}", "cannot reach"),
        ]:
            said = user.refused("new", "--empty", env={name: value})
            assert words in said and "hunter2" not in said
    assert not rig.machines()


def test_an_answer_from_something_else_is_named(user, rig):
    rig.inject("create", Answer(200, b"<html>Please log in</html>"))
    assert f"Check {variable(rig, 'API_URL')}" in user.refused("new", "--empty")
