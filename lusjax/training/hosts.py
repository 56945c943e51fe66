"""Several hosts in one run: joining, sharing out work, and ending together."""

import itertools
import json
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import jax
import orbax.checkpoint as ocp
from jax.experimental import multihost_utils

from lusjax.errors import LusjaxError, SettingsError
from lusjax.training.scheduler import find_place

Item = TypeVar("Item")

_PATIENCE_MS = 7 * 24 * 3_600_000  # Another host may be preparing data or evaluating, for any time.
_SHUTDOWN_S = 20
_WATCH_S, _FAREWELL_S = 0.5, 3
_FAILURES = "lusjax/failures"
_meetings, _abandoning = itertools.count(), threading.Lock()


@contextmanager
def joined(
    coordinator: str | None = None, hosts: int | None = None, host: int | None = None
) -> Iterator[None]:
    """Work as one host of a run. Enter before JAX is first used. Slurm and Open MPI need no arguments.

    Host 0 listens at `coordinator` (address:port), or at its node's name, and on no other interface. The
    hosts leave together, and an error on one ends the processes of all within seconds.
    """
    place = find_place(coordinator, hosts, host)
    jax.config.update("jax_enable_preemption_service", False)  # It would swallow SIGTERM.
    jax.distributed.initialize(
        place.coordinator,
        place.hosts,
        place.host,
        local_device_ids=place.gpus,
        cluster_detection_method="deactivate",
        coordinator_bind_address=place.coordinator,
        shutdown_timeout_seconds=_SHUTDOWN_S,
    )
    # The devices' first exchange waits only 30 s, so make it while the hosts are in step.
    multihost_utils.sync_global_devices("joined")
    leaving = threading.Event()
    watcher = threading.Thread(target=_watch_for_failures, args=(leaving,), daemon=True)
    watcher.start()
    try:
        yield
    except Stopped:
        raise
    except BaseException as error:
        leaving.set()
        _fail_together(error)
    finally:
        gather(None)
        leaving.set()
        watcher.join()


def is_first_host() -> bool:
    """Whether this is the host that writes and prints."""
    return jax.process_index() == 0


def gather(value: Any) -> list[Any]:
    """Every host's JSON `value`, in the hosts' order, however long the slowest takes. All must call it."""
    if jax.process_count() == 1:
        return [value]
    meeting = f"lusjax/meeting-{next(_meetings)}"
    _store().key_value_set(
        f"{meeting}/{jax.process_index()}", json.dumps(value, default=lambda x: x.tolist())
    )
    keys = (f"{meeting}/{host}" for host in range(jax.process_count()))
    return [json.loads(_store().blocking_key_value_get(key, _PATIENCE_MS)) for key in keys]


def own_share(items: Sequence[Item]) -> Sequence[Item]:
    """This host's part of some work."""
    return items[jax.process_index() :: jax.process_count()]


def map_over_hosts(
    function: Callable[[Item], Any], items: Sequence[Item], track: Callable[[Sequence[Item]], Any] = iter
) -> list[Any]:
    """The JSON value `function(item)` of each item. Each host computes its own share, and gets them all."""
    return in_order(gather([function(item) for item in track(own_share(items))]))


def in_order(shares: Sequence[Sequence[Item]]) -> list[Item]:
    """The items of which these are each host's `own_share`."""
    return [shares[index % len(shares)][index // len(shares)] for index in range(sum(map(len, shares)))]


def any_host(flag: bool) -> bool:
    """Whether `flag` is true on any host. All must call it. It does not wait for the devices."""
    if jax.process_count() == 1:
        return flag
    raised = f"lusjax/flags-{next(_meetings)}"
    if flag:
        _store().key_value_set(f"{raised}/{jax.process_index()}", "raised")
    _store().wait_at_barrier("lusjax/flags", _PATIENCE_MS)
    return bool(_store().key_value_dir_get(raised))


class Stopped(SystemExit):
    """The run was told to stop, and has saved its state. The exit status is that of SIGTERM."""

    def __init__(self) -> None:
        super().__init__(128 + signal.SIGTERM)


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """An event that SIGTERM sets, in place of ending the process. A scheduler sends it before it kills."""
    requested = threading.Event()
    if threading.current_thread() is not threading.main_thread():  # Only that one hears signals.
        yield requested
        return
    before = signal.signal(signal.SIGTERM, lambda *_: requested.set())
    try:
        yield requested
    finally:
        signal.signal(signal.SIGTERM, before)


def _store() -> Any:
    return ocp.multihost.get_jax_distributed_client()


def _watch_for_failures(leaving: threading.Event) -> None:
    while not leaving.wait(_WATCH_S):
        if failures := _store().key_value_dir_get(_FAILURES):
            _abandon(f"lusjax: {failures[0][1]}", status=1)


def _fail_together(error: BaseException) -> None:
    if failures := _store().key_value_dir_get(_FAILURES):  # This error only follows from that one.
        _abandon(f"lusjax: {failures[0][1]}", status=1)
    host = jax.process_index()
    _store().key_value_set(f"{_FAILURES}/{host}", f"host {host} failed: {str(error) or type(error).__name__}")
    foreseen = isinstance(error, LusjaxError | OSError)
    message = f"lusjax: {error}" if foreseen else "".join(traceback.format_exception(error))
    _abandon(message, status=2 if isinstance(error, SettingsError) else 1)


def _abandon(message: str, status: int) -> None:
    """Exit without JAX's shutdown, which would wait for hosts that are waiting for this one."""
    _abandoning.acquire()  # Only one thread prints.
    print(message, file=sys.stderr, flush=True)
    if is_first_host():
        time.sleep(_FAREWELL_S)  # It holds the store, from which the others learn the cause.
    os._exit(status)
