"""Somebody at another machine."""

import pytest

from driver import User


@pytest.fixture
def visitor(installation, variation):
    """They have a checkout with one commit, and never start an engine."""
    with User(installation, installation.new_folder(), **variation) as visitor:
        visitor.make_checkout()
        yield visitor
        left = {each.name for each in visitor.state.iterdir()}
        assert left <= {"config.ini", "login.json", "uploaded", "history", "mcp", "applies"}


@pytest.fixture
def dev(server, visitor):
    """A member of the operator's team."""
    visitor.env |= {"PADDOCK_URL": server.url, "PADDOCK_TOKEN": server.person("dev").token}
    return visitor
