"""For the tests that run the manual's snippets."""

import pytest

from example_project import teach, write_project
from manual import Shell, usual_ports


@pytest.fixture
def fixer(user, model):
    teach(user, model)
    return model


@pytest.fixture
def durations(user, fixer):
    """The user's current folder."""
    write_project(user)
    return user.cwd


@pytest.fixture
def published(user, durations, host):
    """The same project at a remote, which anybody may read and a team may reach."""
    host.token = None
    user.configure(network={"internal": "intranet1.test"})
    return host.repository("app", f"cp {durations}/* .")


@pytest.fixture
def ports(user):
    """Ask for this before `shell`, so that it outlasts what listens."""
    with usual_ports(user):
        yield


@pytest.fixture
def shell(user):
    """Ask for this last, since it takes the user's variables as they are by then."""
    with Shell(user) as shell:
        yield shell
