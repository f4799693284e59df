"""Each way of installing Paddock is tried by an ordinary user, who cannot reach the checkout."""

import os
import socket
from pathlib import Path

import pytest

from debian import output
from driver import KEY, Installation
from machine import Machine, Visitor
from manual import TOP
from scripted_model import ScriptedModel

pytest_plugins = ["selection"]


def pytest_addoption(parser):
    parser.addoption("--stage", help="where tests/packages/run has put the packages")
    parser.addoption("--full", action="store_true", help="build from clones too")


def pytest_configure(config):
    # Only a worker that replaces another comes here after Docker has made its bridge.
    is_offline = hasattr(config, "workerinput") or len(socket.if_nameindex()) == 1
    if not config.getoption("stage") or os.geteuid() != 0 or not is_offline:
        raise pytest.UsageError("use `make test-packages`")


@pytest.fixture(scope="session")
def installation(request):
    """What `make install` installs."""
    return Installation(Path(request.config.getoption("stage")))


@pytest.fixture(scope="session")
def version():
    return output(TOP / "tools/version").strip()


@pytest.fixture(scope="session")
def deb(installation):
    [path] = installation.stage.glob("build/dist/*.deb")
    return path


@pytest.fixture(scope="session")
def depends(deb):
    return output("dpkg-deb", "--field", deb, "Depends").strip()


@pytest.fixture(scope="session")
def wheel(installation):
    [path] = installation.stage.glob("build/dist/*.whl")
    return path


@pytest.fixture(scope="session")
def machine(installation):
    with Machine(installation) as machine:
        yield machine


@pytest.fixture
def user(machine, installation):
    with Visitor(machine, installation.bin) as user:
        yield user


@pytest.fixture
def model():
    with ScriptedModel(KEY) as model:
        yield model
