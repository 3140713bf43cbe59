"""Whether a model fits this machine, asked before the slow work that would find out."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import psutil

from .errors import BeamchatError

MB = 10**6
WORKING_MEMORY = 200 * MB
COMPILER_MEMORY = 400 * MB  # of its own, besides the libraries that it maps
COMPILED_BYTES = 4  # for each parameter, at the peak of compiling
CONTAINER = Path("/sys/fs/cgroup")


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def free_memory() -> int:
    free = psutil.virtual_memory().available
    with suppress(OSError, ValueError, KeyError):  # no container, or no limit
        used = dict(map(str.split, (CONTAINER / "memory.stat").read_text("ascii").splitlines()))["anon"]
        return min(free, int((CONTAINER / "memory.max").read_text("ascii")) - int(used))
    return free


def free_disk(folder: Path) -> int:
    return shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free


def require_memory(parameters: int, bytes_each: int = 1) -> None:
    if (needed := parameters * bytes_each + WORKING_MEMORY) > (free := free_memory()):
        raise BeamchatError(
            f"The model needs about {needed // MB:,} MB of memory, and {free // MB:,} MB is free. Choose a smaller one."
        )


def require_compiler_memory() -> None:
    if (free := free_memory() + psutil.swap_memory().free) < COMPILER_MEMORY:
        needed = COMPILER_MEMORY // MB
        raise BeamchatError(f"Compiling needs about {needed} MB of memory, and {free // MB:,} MB is free. Add swap.")


def require_disk(folder: Path, needed: int) -> None:
    if needed > (free := free_disk(folder)):
        raise BeamchatError(f"The model needs about {needed // MB:,} MB in {folder}, where {free // MB:,} MB is free.")
