"""Git hosts and their repositories, for the tests of remotes."""

import pytest

from git_server import TOKEN, GitHost


@pytest.fixture
def host(user):
    user.env |= {"GIT_CONFIG_NOSYSTEM": "1", "PADDOCK_GIT_TOKEN": TOKEN}
    with GitHost(user, "host") as host:
        yield host


@pytest.fixture
def elsewhere(user):
    """Another port of the same machine, which would take any password."""
    with GitHost(user, "elsewhere", token="another") as host:
        yield host


@pytest.fixture
def remote(host):
    return host.repository("app", "seq 1 20 > numbers.txt; echo out/ > .gitignore")


@pytest.fixture
def ws(user, remote):
    return user.new("--repo", remote.url, "--name", "ws")


@pytest.fixture
def clone(user, remote):
    """The user's folder is a checkout of the remote."""
    user.sh(f"git clone -q {remote.path} . && git remote set-url origin {remote.url}")
