"""Keeps a whole program, and all that it starts, away from real networks."""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def is_isolated() -> bool:
    """Whether this process is in the network namespace that scripts/isolate made."""
    return os.environ.get("PETREL_ISOLATED") == os.readlink("/proc/self/ns/net")


def isolate() -> None:
    """Restarts this program under scripts/isolate, unless it is there already. Call it first."""
    if not is_isolated():
        script = str(ROOT / "scripts" / "isolate")
        os.execv(script, [script, sys.executable, *sys.orig_argv[1:]])
