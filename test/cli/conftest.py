"""Hosts and nodes for the tests of the petrel command."""

import pytest

from harness import PETREL


def pytest_runtest_setup(item):
    if item.config.getoption("rmw") != PETREL:
        pytest.skip("only Petrel has the command")


@pytest.fixture
def robot(network):
    return network.add_host("robot")


@pytest.fixture
def laptop(network):
    return network.add_host("laptop")
