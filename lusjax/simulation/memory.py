"""How much memory a job may have."""

import os
import sys
from pathlib import Path

_CONTAINER_LIMITS = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")


def usable_bytes() -> float:
    """The machine's memory, or less in a container or under `ulimit -v`. Unlimited on Windows."""
    if sys.platform == "win32":
        return float("inf")
    import resource

    limits = [
        os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        resource.getrlimit(resource.RLIMIT_AS)[0],
    ]
    stated = (path.read_text().strip() for path in _CONTAINER_LIMITS if os.access(path, os.R_OK))
    return min(limit for limit in (*limits, *(int(text) for text in stated if text.isdigit())) if limit > 0)
