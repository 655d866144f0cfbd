"""Selects the middleware of a process."""

import os
from importlib.util import find_spec
from pathlib import Path

PETREL = "rmw_petrel"
FAST_DDS = "rmw_fastrtps_cpp"
CYCLONE = "rmw_cyclonedds_cpp"
# The program of test/interop/cyclone.
CYCLONE_PEER = "petrel_cyclone_peer"

# Fast DDS allocates whatever length it reads from a request in another dialect.
FOREIGN_MEMORY_BYTES = 2_000_000 * 1024


def find_library(name: str) -> Path | None:
    """The first lib<name>.so on the library path."""
    folders = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
    candidates = (Path(folder, f"lib{name}.so") for folder in folders)
    return next((path for path in candidates if path.exists()), None)


def is_installed(rmw: str) -> bool:
    return find_library(rmw) is not None


def memory_cap() -> list[str]:
    """The command prefix for a process that runs another DDS."""
    return ["prlimit", f"--data={FOREIGN_MEMORY_BYTES}"]


def launcher(rmw: str) -> list[str]:
    """The command prefix that puts a process on `rmw`."""
    library = find_library(rmw)
    if library is None:
        raise LookupError(f"lib{rmw}.so is not on LD_LIBRARY_PATH: build or install {rmw} first")
    inherited = os.environ.get("LD_PRELOAD", "").replace(":", " ").split()
    preload = [entry for entry in inherited if not Path(entry).name.startswith("librmw_")]
    # The wheels link rcl straight to Fast DDS, so the variable alone selects nothing there.
    if find_spec("ros_wheels_bootstrapper"):
        preload.append(str(find_library("rmw_implementation") or library))
    cap = [] if rmw == PETREL else memory_cap()
    return [*cap, "env", f"RMW_IMPLEMENTATION={rmw}", f"LD_PRELOAD={':'.join(preload)}"]
