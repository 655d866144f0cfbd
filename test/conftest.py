"""Isolates pytest, however it was started, and provides the marks and hosts of every folder."""

import shutil

import pytest

from harness import CYCLONE_PEER, PETREL, Network, isolate


def pytest_addoption(parser):
    parser.addoption(
        "--rmw",
        default=PETREL,
        help="the middleware under test; another one checks the logic of the tests themselves",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    # The restarted pytest must inherit the real terminal, not the capture files.
    capture = config.pluginmanager.getplugin("capturemanager")
    capture.suspend_global_capture(in_=True)
    isolate()


def pytest_runtest_setup(item):
    if item.get_closest_marker("petrel_only") and item.config.getoption("rmw") != PETREL:
        pytest.skip("only Petrel promises this")
    if item.get_closest_marker("cyclone_peer") and not shutil.which(CYCLONE_PEER):
        pytest.skip(f"{CYCLONE_PEER} is not built: scripts/test builds it")


@pytest.fixture
def network(request):
    mark = request.node.get_closest_marker("network")
    with Network(**mark.kwargs if mark else {}) as made:
        yield made


@pytest.fixture
def robot(network):
    return network.add_host("robot")


@pytest.fixture
def laptop(network):
    return network.add_host("laptop")
