"""Isolates pytest, however it was started, and provides the network fixture."""

import pytest

from harness import PETREL, Network, isolate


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


@pytest.fixture
def network(request):
    mark = request.node.get_closest_marker("network")
    with Network(**mark.kwargs if mark else {}) as made:
        yield made
