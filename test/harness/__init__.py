"""Hosts, networks and ROS processes for tests, the demo and the benchmark.

isolate()
with Network() as network:
    robot, laptop = network.add_host("robot"), network.add_host("laptop")
    robot.start(["talker"], rmw=PETREL)
    laptop.run(["listener"], rmw=FAST_DDS)
"""

from .capture import Capture
from .host import Host
from .isolation import isolate
from .network import Link, Network
from .peer import Peer, Remote, RemoteError, eventually
from .rmw import CYCLONE, CYCLONE_PEER, FAST_DDS, PETREL, find_library, is_installed

__all__ = [
    "CYCLONE",
    "CYCLONE_PEER",
    "FAST_DDS",
    "PETREL",
    "Capture",
    "Host",
    "Link",
    "Network",
    "Peer",
    "Remote",
    "RemoteError",
    "eventually",
    "find_library",
    "is_installed",
    "isolate",
]
