"""The suite against a real service, with your credentials and settings, and at your cost.

Only `make test-live` collects this file. The model is still a script on loopback.
"""

import configparser
import os
import tempfile
from pathlib import Path

import pytest

from conformance import Promises
from driver import User
from rig import Rig

PASSED_ON = (
    "AWS_",
    "DAYTONA_",
    "DOCKER_",
    "E2B_",
    "KUBECONFIG",
    "PADDOCK_EXEC_",
    "SSH_AUTH_SOCK",
    "SSL_CERT_",
    "AZURE_",
    "CLOUDSDK_",
    "HTTPS_PROXY",
    "NO_PROXY",
    "XDG_RUNTIME_DIR",
)
FILES = {
    "AWS_CONFIG_FILE": ".aws/config",
    "AWS_SHARED_CREDENTIALS_FILE": ".aws/credentials",
    "DOCKER_CONFIG": ".docker",
    "KUBECONFIG": ".kube/config",
}
SECTIONS = ("sandbox", "docker", "kubernetes", "e2b", "daytona", "ec2", "ssh", "exec")


class Live(Rig):
    isolation = None

    def __init__(self, provider):
        self.provider = provider
        self.pause_keeps_processes = provider not in ("kubernetes", "daytona", "ec2")

    def equip(self, user):
        user.env |= {
            name: str(Path.home() / path)
            for name, path in FILES.items()
            if (Path.home() / path).exists()
        }
        user.env |= {
            name: value for name, value in os.environ.items() if name.startswith(PASSED_ON)
        }
        user.env["PATH"] += f":{os.environ['PATH']}"
        usual = Path(os.environ.get("XDG_CONFIG_HOME", Path.home() / ".config")) / "paddock"
        settings = configparser.ConfigParser(interpolation=None, inline_comment_prefixes="#;")
        settings.read(Path(os.environ.get("PADDOCK_HOME", usual)) / "config.ini", "utf-8-sig")
        user.configure(**{name: dict(settings[name]) for name in SECTIONS if name in settings})


@pytest.fixture(scope="module")
def rig(request):
    return Live(request.config.getoption("live"))


@pytest.fixture
def user(installation, rig):
    folder = Path(tempfile.mkdtemp(dir=installation.stage / "work"))
    with User(installation, folder, "oneself", "auto", "pass") as user:
        user.patience = 1200
        rig.equip(user)
        user.configure(sandbox={"provider": rig.provider})
        yield user


@pytest.fixture
def open_host():
    return os.environ.get("OPEN_HOST", "example.com")


@pytest.mark.timeout(3600)
class TestLive(Promises):
    pass
