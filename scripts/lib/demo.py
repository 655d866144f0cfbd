"""A Petrel talker, heard by Petrel and by Fast DDS, each in a process of its own."""

import time

from harness import FAST_DDS, PETREL, Network, Peer, Remote, eventually, isolate

TOPIC = {"topic": "/chatter", "type": "std_msgs/msg/String"}
NODES = {"talker": PETREL, "listener": PETREL, "fast_dds_listener": FAST_DDS}


def show(name: str, text: str) -> None:
    print(f"{name:<18} {NODES[name]:<17} {text}", flush=True)


def print_graph(node: Remote) -> None:
    eventually(node.node_names, sorted(f"/{name}" for name in NODES))
    # Each endpoint's owner is announced after the endpoint itself.
    eventually(
        lambda: sorted(each["node"] for each in node.endpoints(topic=TOPIC["topic"])),
        node.node_names(),
    )
    print(f"\nThe graph, as {node.peer.rmw} sees it")
    print("  nodes:", *node.node_names())
    print(f"  {TOPIC['topic']}:")
    for each in node.endpoints(topic=TOPIC["topic"]):
        print(f"    {each['kind']:<13} {each['node']:<19} {each['type']}  {each['hash'][:15]}...")


def main() -> None:
    isolate()
    with Network() as network:
        host = network.add_host("robot")
        peers = {name: Peer(host, rmw) for name, rmw in NODES.items()}
        nodes = {name: peer.node(name=name) for name, peer in peers.items()}
        publisher = nodes["talker"].publisher(**TOPIC)
        listeners = {name: nodes[name].subscription(**TOPIC) for name in NODES if name != "talker"}
        eventually(publisher.matched, len(listeners))
        for subscription in listeners.values():
            eventually(subscription.matched, 1)

        for count in range(1, 4):
            show("talker", f"says  {publisher.publish(data=f'Hello World: {count}')['data']}")
            for name, subscription in listeners.items():
                show(name, f"hears {subscription.wait('message', count)[-1]['data']}")
            time.sleep(0.3)

        for name in listeners:
            print_graph(nodes[name])
        for peer in peers.values():
            if status := peer.close():
                raise SystemExit(f"{peer} ended with {status}")


if __name__ == "__main__":
    main()
