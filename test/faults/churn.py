"""Short-lived processes that use every kind of shared memory, for others to survive."""

import random

from harness import Host

from .driver import KB, Worker


def start_victim(host: Host, chance: random.Random) -> Worker:
    """It reads /steady and writes /noise. Some also hold loans on /lent and /lent_noise."""
    victim = Worker(host, "victim")
    victim.start("subscribe", "steady", hold_ms=chance.choice([0, 20]))
    victim.start("publish", "noise", size=chance.choice([64, 3 * KB, 200 * KB]), hz=200)
    if chance.random() < 0.25:
        victim.start("subscribe", "lent", loan=True, hold_ms=200)
        victim.start("publish", "lent_noise", loan=True, hz=10, hold_ms=50)
    return victim
