import pytest

from interop.conftest import Stage
from security.keystores import Keystore


@pytest.fixture
def stage(request, network):
    made = Stage(network, request.config.getoption("rmw"))
    yield made
    made.close()


@pytest.fixture
def store(tmp_path):
    return Keystore(tmp_path / "keystore")
