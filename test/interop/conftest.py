"""Processes on the middleware under test and on its peers, in each arrangement."""

import itertools
import warnings

import pytest

from harness import FAST_DDS, PETREL, Network, Peer

# The second process of each arrangement: its middleware (None for ours), and whether it is remote.
ARRANGEMENTS = {
    "one-host": (None, False),
    "two-hosts": (None, True),
    "fastdds-one-host": (FAST_DDS, False),
    "fastdds-two-hosts": (FAST_DDS, True),
}
ROUTES = ["one-process", "one-host", "two-hosts"] + [
    f"{direction}-fastdds-{hosts}"
    for hosts in ("one-host", "two-hosts")
    for direction in ("to", "from")
]
namespaces = (f"/test{number}" for number in itertools.count())


def arrangement_of(route):
    return route.removeprefix("to-").removeprefix("from-")


def pytest_generate_tests(metafunc):
    """Runs a test that takes `route` on every route, or on those that its `routes` mark allows."""
    if "route" in metafunc.fixturenames:
        mark = metafunc.definition.get_closest_marker("routes")
        routes = [route for route in ROUTES if not mark or mark.kwargs["only"](route)]
        # Tests that share processes go to the same worker.
        group = pytest.mark.xdist_group
        metafunc.parametrize(
            "route", [pytest.param(route, marks=group(arrangement_of(route))) for route in routes]
        )


class Stage:
    """A network and the peers on it. Ours must shut down cleanly and never panic."""

    def __init__(self, network, rmw):
        self.network = network
        self.rmw = rmw
        self.peers = []

    def spawn(self, host, rmw=None, **env):
        self.peers.append(Peer(host, rmw or self.rmw, env))
        return self.peers[-1]

    def arrange(self, arrangement):
        first = self.spawn(self.network.add_host("first"))
        if arrangement == "one-process":
            return first, first
        rmw, remote = ARRANGEMENTS[arrangement]
        return first, self.spawn(self.network.add_host("second") if remote else first.host, rmw)

    def close(self):
        with self.network:
            for peer in self.peers:
                if peer.rmw == PETREL:
                    # Only a test sends SIGKILL.
                    assert peer.close() in (0, -9), f"{peer} did not end cleanly"
                    assert "panicked" not in peer.log


@pytest.fixture(scope="session")
def rmw(request):
    return request.config.getoption("rmw")


@pytest.fixture
def stage(network, rmw):
    """A network for this test alone."""
    made = Stage(network, rmw)
    yield made
    made.close()


@pytest.fixture
def fresh_peers(stage, route):
    """The two ends of a route, in processes that have only just started."""
    peers = stage.arrange(arrangement_of(route))
    return peers[::-1] if route.startswith("from-") else peers


@pytest.fixture(scope="session")
def shared_stages():
    stages = {}
    yield stages
    for made, _ in stages.values():
        made.close()


def resets(peer):
    """Ours must. Fast DDS has hung while destroying a node, which says nothing of the test."""
    try:
        peer.reset()
    except AssertionError as error:
        if peer.rmw == PETREL:
            raise
        warnings.warn(f"not reused: {error}", stacklevel=1)
        return False
    return True


@pytest.fixture
def pair(request, shared_stages, rmw, route):
    """Nodes `source` and `sink` in a new namespace, in processes that other tests use too."""
    arrangement = arrangement_of(route)
    if arrangement not in shared_stages:
        made = Stage(Network(), rmw)
        shared_stages[arrangement] = made, made.arrange(arrangement)
    # The processes return to the pool only after a test that passed.
    made, peers = shared_stages.pop(arrangement)
    failures = request.session.testsfailed
    try:
        source, sink = peers[::-1] if route.startswith("from-") else peers
        namespace = next(namespaces)
        yield (
            source.node(name="source", namespace=namespace),
            sink.node(name="sink", namespace=namespace),
        )
        if request.session.testsfailed == failures and all(map(resets, peers)):
            shared_stages[arrangement] = made, peers
    finally:
        if arrangement not in shared_stages:
            made.network.close()
