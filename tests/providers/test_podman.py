import pytest

from conformance import Conformance
from docker_rig import Podman

pytestmark = pytest.mark.only_full


@pytest.fixture(scope="module")
def rig(installation):
    with Podman(installation) as podman:
        yield podman


class TestConformance(Conformance):
    pass
