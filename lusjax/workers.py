"""Sharing work on many files out over the cores. Threads would wait on h5py's lock and on the GIL."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from lusjax.devices import usable_bytes, usable_cores
from lusjax.errors import LusjaxError

Item = TypeVar("Item")
Result = TypeVar("Result")

_LEAST_CORES = 4  # With fewer, JAX's own threads keep them busy.
_MOST_WORKERS = 32
_BYTES_A_WORKER = 2e9  # twice what one usually takes
_RUNS_A_WORKER = 4
_LEAST_ITEMS_A_WORKER = 10  # fewer would not repay the time to start it
_ONE_CORE = {"JAX_PLATFORMS": "cpu", "PJRT_NPROC": "1", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

_function: Callable[[Any], Any]  # of this process, if it is a worker


def map_in_processes(
    function: Callable[[Item], Result], items: Sequence[Item], *, least: int = 200
) -> Iterator[Result]:
    """`function` of each item, in order. It may be a closure, and runs on the CPU if the work is shared out.

    Each process takes runs of neighbouring items, which often share compiled code.

    Args:
        least: With fewer items than this, the work is done here, since starting processes would take longer.
    """
    workers = _workers_for(len(items))
    if workers < _LEAST_CORES or len(items) < least:
        return map(function, items)
    return _in_pool(function, items, workers, run=max(len(items) // (workers * _RUNS_A_WORKER), 1))


def each_in_processes(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """The same for items that each take about a second, mostly outside JAX. They are dealt out singly."""
    workers = _workers_for(len(items) // _LEAST_ITEMS_A_WORKER)
    return map(function, items) if workers < 2 else _in_pool(function, items, workers, run=1)


def _workers_for(shares: int) -> int:
    return int(min(usable_cores(), usable_bytes() / _BYTES_A_WORKER, _MOST_WORKERS, shares))


def _in_pool(
    function: Callable[[Item], Result], items: Sequence[Item], workers: int, run: int
) -> Iterator[Result]:
    import loky

    pool = loky.ProcessPoolExecutor(workers, initializer=_take_up, initargs=(function,), env=_ONE_CORE)
    try:
        yield from pool.map(_call, items, chunksize=run)
    except loky.BrokenProcessPool:
        raise LusjaxError("a worker's process was ended, perhaps for want of memory") from None
    finally:
        pool.shutdown(kill_workers=True)


def _take_up(function: Callable[[Any], Any]) -> None:
    global _function
    _function = function


def _call(item: Any) -> Any:
    return _function(item)
