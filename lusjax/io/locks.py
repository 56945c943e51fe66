"""Keeping two commands from writing in one place, on any file system."""

import _thread
import os
import signal
import sys
from pathlib import Path

from filelock import LeaseCompromise, SoftFileLease

LEASE_S = 30.0  # A holder that gives no sign of life for this long is taken for dead.
_SIGNS_A_LEASE = 30


def file_lock(path: Path) -> SoftFileLease:
    """A lock, for `with`, or for `acquire` and `release`. Its holder may acquire it again.

    Many clusters' mounts have no locks of their own, so it is a file, `path`.lease, that its holder keeps
    touching. A killed holder's lock is free at once on its own host, and after `LEASE_S` on another.
    """
    return SoftFileLease(
        path.with_name(f"{path.name}.lease"),
        lease_duration=LEASE_S,
        heartbeat_interval=LEASE_S / _SIGNS_A_LEASE,
        on_compromise=_give_way,
    )


def _give_way(loss: LeaseCompromise) -> None:
    """A holder that was suspended can wake to find another in its place. It stops as at Ctrl-C."""
    print(
        f"lusjax: stopping, since {loss.lock_file} was removed or taken by another command", file=sys.stderr
    )
    if not callable(signal.getsignal(signal.SIGINT)):  # A job in the background ignores Ctrl-C.
        os._exit(128 + signal.SIGINT)
    _thread.interrupt_main()
