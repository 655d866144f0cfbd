"""What a C user and a ROS user get from the installed package."""

import os
import subprocess
from pathlib import Path

import pytest

from harness import PETREL, Peer, eventually, find_library
from harness.isolation import ROOT

pytestmark = pytest.mark.petrel_only


def test_the_c_examples_build_with_pkg_config_and_talk(network, tmp_path):
    libraries = Path(find_library("petrel")).parent
    for name in "publisher", "subscriber":
        build = 'cc -Wall -Wextra -Werror "$0" $(pkg-config --cflags --libs petrel) -o "$1"'
        subprocess.run(
            ["sh", "-ec", build, ROOT / f"examples/c/{name}.c", tmp_path / name],
            env=os.environ | {"PKG_CONFIG_PATH": str(libraries / "pkgconfig")},
            check=True,
        )
    env = {"LD_LIBRARY_PATH": str(libraries)}
    near, far = network.add_host("near"), network.add_host("far")
    subscriber = far.start([tmp_path / "subscriber"], env=env, stdout=subprocess.PIPE)
    near.run([tmp_path / "publisher", "RED"], env=env)
    moves = [f"RED at {10 * step}, {5 * step}, size 30" for step in range(10)]
    assert subscriber.communicate(timeout=30)[0].splitlines() == [*moves, "RED has gone"]


def test_a_rate_limit_holds_for_the_subscription_that_it_names(robot):
    peer = Peer(robot, PETREL, {"PETREL_RATE_LIMITS": " /arm/scan = 0.001 "})
    node = peer.node(name="listener", namespace="/arm")
    received = {}
    for name in "scan", "pose":
        topic = {"topic": name, "type": "std_msgs/msg/String"}
        publisher, received[name] = node.publisher(**topic), node.subscription(**topic)
        eventually(publisher.matched, 1)
        sent = [publisher.publish(data=text) for text in "abc"]
    eventually(lambda: received["pose"].seen("message"), sent)
    assert received["scan"].wait("message") == sent[:1]
    assert peer.close() == 0
