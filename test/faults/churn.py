"""Short-lived processes that use every kind of shared memory, for others to survive."""

import random

from harness import Host

from .driver import KB, Worker


def start_victim(host: Host, chance: random.Random, *, lends: bool) -> Worker:
    """It reads /steady and writes /noise. If it `lends`, also /lent and /lent_noise."""
    victim = Worker(host, "victim")
    victim.start("subscribe", "steady", hold_ms=chance.choice([0, 20]))
    victim.start("publish", "noise", size=chance.choice([64, 3 * KB, 200 * KB]), hz=200)
    if lends:
        victim.start("subscribe", "lent", loan=True, hold_ms=200)
        victim.start("publish", "lent_noise", loan=True, hz=20, hold_ms=40, readers=1)
    return victim
