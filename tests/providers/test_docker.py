import pytest

from conformance import Conformance
from docker_rig import Docker


@pytest.fixture(scope="module")
def rig(installation):
    with Docker(installation) as docker:
        yield docker


class TestConformance(Conformance):
    pass
