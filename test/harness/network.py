"""A switched Ethernet between hosts, and the faults that it can have."""

from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

from .capture import Capture
from .host import Host

_BRIDGE = "bridge0"

_FILTER = """
table bridge faults {
  chain loss { type filter hook forward priority 0; }
  chain partition { type filter hook forward priority 1; }
  chain multicast { type filter hook forward priority 2; }
}
"""


class Link:
    """A host's cable to a network: `interface` is the host's end, `port` the switch's."""

    def __init__(self, network: "Network", host: Host, number: int, interface: str) -> None:
        self.host = host
        self.interface = interface
        self.port = f"port{number}"
        self.address = f"{network.subnet}.{number}"
        self._number = number
        self._network = network

    def create(self, *, up: bool = True) -> None:
        """Makes the interface, at first or again after `delete`."""
        network = self._network
        mac = f"02:00:00:00:00:{self._number:02x}"
        network.switch.shell(
            f"ip link add {self.port} mtu {network.mtu} type veth peer name {self.interface}"
            f" address {mac} mtu {network.mtu} netns {self.host.pid}\n"
            f"ip link set {self.port} master {_BRIDGE} up"
        )
        state = "on" if network.offloads else "off"
        features = " ".join(f"{name} {state}" for name in ("tso", "gso", "tx-udp-segmentation"))
        self.host.shell(
            f"ethtool -K {self.interface} {features}\n"
            f"ip address add {self.address}/24 dev {self.interface}"
        )
        if up:
            self.up()

    def delete(self) -> None:
        self.host.shell(f"ip link delete {self.interface}")

    def up(self) -> None:
        """Returns once frames flow: the kernel reports the carrier up to a second late."""
        self.host.shell(
            f"ip link set {self.interface} up\n"
            f"ip route append default dev {self.interface}\n"
            f"until ip link show {self.interface} | grep -q 'state UP'; do sleep 0.01; done"
        )
        self._network.switch.shell(
            f"until ip -d link show {self.port} | grep -q 'state forwarding'; do sleep 0.01; done"
        )

    def down(self) -> None:
        self.host.shell(f"ip link set {self.interface} down")

    def readdress(self, address: str) -> None:
        self.host.shell(
            f"ip address delete {self.address}/24 dev {self.interface}\n"
            f"ip address add {address}/24 dev {self.interface}\n"
            f"ip route replace default dev {self.interface}"
        )
        self.address = address


class Network(AbstractContextManager["Network"]):
    """A bridge in a namespace of its own. Closing it ends its hosts and their processes.

    With `offloads`, a batch of datagrams crosses as one large frame, which is faster but is lost
    and captured as one. Without `multicast` the switch drops it, as many Wi-Fi and cloud networks
    do.
    """

    def __init__(
        self,
        *,
        multicast: bool = True,
        offloads: bool = False,
        mtu: int = 1500,
        subnet: str = "10.77.0",
    ) -> None:
        self.offloads = offloads
        self.mtu = mtu
        self.subnet = subnet
        self._links: dict[Host, Link] = {}
        with ExitStack() as stack:
            self.switch = stack.enter_context(Host("switch"))
            self.switch.shell(f"ip link add {_BRIDGE} up type bridge mcast_snooping 0")
            # A switch runs no IP firewall. This setting belongs to the switch's namespace.
            self.switch.shell("sysctl -qew net.bridge.bridge-nf-call-iptables=0")
            self._nft(_FILTER)
            if not multicast:
                self._nft("add rule bridge faults multicast ip daddr 224.0.0.0/4 drop")
            self._resources = stack.pop_all()

    def add_host(self, name: str, *, up: bool = True) -> Host:
        """Makes a host with one interface on this network."""
        host = self._resources.enter_context(Host(name))
        self.attach(host, up=up)
        return host

    def attach(self, host: Host, *, interface: str = "eth0", up: bool = True) -> Link:
        """Gives a host an interface here. The hosts of a network can resolve each other's names."""
        link = Link(self, host, len(self._links) + 1, interface)
        link.create(up=up)
        for other in self._links.values():
            other.host.shell(f"echo {link.address} {host.name} >> /etc/hosts")
        self._links[host] = link
        names = "".join(f"{each.address} {each.host.name}\n" for each in self._links.values())
        host.run(["tee", "-a", "/etc/hosts"], stdin=names)
        return link

    def link(self, host: Host) -> Link:
        return self._links[host]

    def set_loss(self, percent: float) -> None:
        """Drops this share of IP frames at random, in every direction."""
        some = f"numgen random mod 1000000 < {round(percent * 10_000)}" if percent < 100 else ""
        self._nft(
            f"flush chain bridge faults loss\nadd rule bridge faults loss ether type ip {some} drop"
        )

    def partition(self, first: Host, second: Host, *, one_way: bool = False) -> None:
        """Drops IP frames from `first` to `second`, and back unless `one_way`, until `heal`."""
        ports = self.link(first).port, self.link(second).port
        for source, target in [ports] if one_way else [ports, ports[::-1]]:
            self._nft(
                "add rule bridge faults partition ether type ip"
                f" iifname {source} oifname {target} drop"
            )

    def heal(self) -> None:
        self._nft("flush chain bridge faults partition")

    def capture(self, path: Path) -> Capture:
        """Records all that the hosts send, before any loss."""
        return Capture(self.switch, _BRIDGE, path)

    def close(self) -> None:
        self._resources.close()

    def __exit__(self, *_: object) -> None:
        self.close()

    def _nft(self, rules: str) -> None:
        self.switch.run(["nft", "-f", "-"], stdin=rules + "\n")
