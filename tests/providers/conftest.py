"""Each file here starts one provider as the fixture `rig`, and runs the conformance suite on it."""

import os
import socket
import tempfile
from pathlib import Path

import pytest

from driver import KEY, Installation, User
from scripted_model import ScriptedModel
from sites import Authority, Site

pytest_plugins = ["selection"]
pytest.register_assert_rewrite("conformance")


class RemoteUser(User):
    def refused(self, *arguments, status=1, **options):
        """The last line. Any before it say what the provider was waiting for."""
        lines = self.paddock(*arguments, status=status, **options).stderr.splitlines(keepends=True)
        assert lines and all(line.startswith("paddock: ") for line in lines), lines
        return lines[-1]


def pytest_addoption(parser):
    parser.addoption("--stage", help="where tests/run has installed the programs")
    parser.addoption("--full", action="store_true", help="the slow tests too")
    parser.addoption("--live", help="a provider, for live.py")


def pytest_configure(config):
    if config.getoption("live"):
        return
    if not config.getoption("stage") or os.geteuid() != 0:
        raise pytest.UsageError("use `make test-providers`")
    # Only the workers come here after a cluster has made its bridge.
    if not hasattr(config, "workerinput") and [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise pytest.UsageError("use `make test-providers`, which cuts the tests off the network")


@pytest.fixture(scope="session")
def installation(request):
    return Installation(Path(request.config.getoption("stage")))


@pytest.fixture
def user(installation, rig):
    """An ordinary user whose sandboxes come from the rig. No test may leave a machine there."""
    folder = Path(tempfile.mkdtemp(dir=installation.stage / "work"))
    before = set(rig.machines())
    with RemoteUser(installation, folder, "rootless", "auto", "pass") as user:
        rig.equip(user)
        user.configure(sandbox={"provider": rig.provider})
        yield user
    assert set(rig.machines()) <= before


@pytest.fixture
def model(user):
    with ScriptedModel(KEY) as model:
        user.env.update(ANTHROPIC_API_KEY=KEY, ANTHROPIC_BASE_URL=model.url)
        yield model


@pytest.fixture
def open_host(user, worker_id):
    """The name of a host that serves https, which sandboxes can be allowed to reach."""
    (user.folder / "authority").mkdir()
    authority = Authority(user.folder / "authority")
    user.env["SSL_CERT_FILE"] = str(authority.certificate)
    number = 1 if worker_id == "master" else int(worker_id.removeprefix("gw")) + 1
    with Site(number, authority, user.folder / "site") as site:
        yield site.name
