"""Somebody at another machine."""

import tempfile
from pathlib import Path

import pytest

from driver import User


@pytest.fixture
def visitor(installation, variation):
    """They have a checkout with one commit, and never start an engine."""
    folder = Path(tempfile.mkdtemp(dir=installation.stage / "work"))
    with User(installation, folder, **variation) as visitor:
        visitor.sh("""
            git init -q
            mkdir src docs
            seq 1 20 > numbers.txt
            echo 'print("hello")' > src/main.py
            echo guide > docs/guide.md
            printf '*.log\\nout/\\n' > .gitignore
            git add . && git commit -qm first
        """)
        yield visitor
        left = {each.name for each in visitor.state.iterdir()}
        assert left <= {"config.ini", "login.json", "uploaded", "history", "mcp", "applies"}


@pytest.fixture
def dev(server, visitor):
    """A member of the operator's team."""
    visitor.env |= {"PADDOCK_URL": server.url, "PADDOCK_TOKEN": server.person("dev").token}
    return visitor
