"""Each test gets a user with an empty home, and drives the installed programs as that user."""

import itertools
import os
import signal
import socket
from pathlib import Path

import pytest

from browser import Browser
from driver import KEY, Installation, User
from images import small_root
from scripted_model import ScriptedModel
from server import Server
from sites import Authority, Site
from tmux import Terminal
from web import Web

pytest_plugins = ["selection"]

CHOICES = {
    "identity": ["rootless", "root"],
    "files": ["layers", "copy"],
    "streams": ["pass", "relay"],
}
USUAL = {name: values[0] for name, values in CHOICES.items()}
ALSO = {"also_root": {"identity": "root"}, "also_copied": {"files": "copy", "streams": "relay"}}


def pytest_addoption(parser):
    parser.addoption("--stage", help="where tests/run has installed the programs")
    parser.addoption("--full", action="store_true", help="every test in every variation")
    parser.addoption("--screenshots", help="a folder for pictures of each view of the web app")
    parser.addoption("--faults", help="how many faults to try in each command, or `all`")
    parser.addoption("--fault", default="", help="only the faults that match this expression")
    parser.addoption("--keep-state", help="a file for this version's sample of a state folder")


def pytest_configure(config):
    if not config.getoption("stage") or [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise pytest.UsageError("use `make test` or tests/run, which cut the tests off the network")
    # A background job ignores these, and would pass that on to the programs that are sent them.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


def pytest_generate_tests(metafunc):
    if "variation" not in metafunc.fixturenames:
        return
    marker = metafunc.definition.get_closest_marker
    if metafunc.config.getoption("full"):
        rows = itertools.product(*CHOICES.values())
        variations = [dict(zip(CHOICES, row, strict=True)) for row in rows]
    else:
        variations = [USUAL] + [USUAL | change for name, change in ALSO.items() if marker(name)]
    fixed = marker("only").kwargs if marker("only") else {}
    by_name = {"-".join((each | fixed).values()): each | fixed for each in variations}
    if os.geteuid() != 0:  # tests/run says that these were not run.
        by_name = {name: each for name, each in by_name.items() if each["identity"] != "root"}
    metafunc.parametrize("variation", by_name.values(), ids=by_name.keys())


@pytest.fixture(scope="session")
def installation(request):
    return Installation(Path(request.config.getoption("stage")))


@pytest.fixture
def user(installation, variation):
    with User(installation, installation.new_folder(), **variation) as user:
        yield user


@pytest.fixture
def model(user):
    with ScriptedModel(KEY) as model:
        user.env.update(ANTHROPIC_API_KEY=KEY, ANTHROPIC_BASE_URL=model.url)
        yield model


@pytest.fixture
def both_keys(user, model):
    user.env.update(OPENAI_API_KEY=KEY, OPENAI_BASE_URL=f"{model.url}/v1")


@pytest.fixture
def repo(user):
    """A small checkout with one commit, which is also the user's current folder."""
    user.make_checkout()
    return user.cwd


@pytest.fixture(scope="session")
def base():
    """The entries of a small image."""
    return small_root()


@pytest.fixture(scope="session")
def authority(installation):
    return Authority(installation.new_folder())


@pytest.fixture
def site(user, authority, worker_id):
    """This worker's own host on the tests' internet. The user trusts its certificate."""
    number = 1 if worker_id == "master" else int(worker_id.removeprefix("gw")) + 1
    user.env["SSL_CERT_FILE"] = str(authority.certificate)
    with Site(number, authority, user.folder / "site") as site:
        yield site


@pytest.fixture
def terminal(user):
    with Terminal(user) as terminal:
        yield terminal


@pytest.fixture
def server(user):
    """Ask for `model` before this, if the server is to have its key."""
    with Server(user) as server:
        yield server


@pytest.fixture
def web(user, request):
    """Ask for `server` before this, so that it outlasts the pages."""
    with Browser(user) as browser:
        web = Web(browser, request.config)
        yield web
        web.finish()
