"""What this job may use, and whether its code takes the CPU's branches or an accelerator's."""

import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

import jax

_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# JAX compiles a function anew for each value of this flag.
_AS_ACCELERATOR = jax.make_user_context(default_value=False)
_VALUES_AT_ONCE = 2**25  # enough to fill an accelerator's cores, at 128 MB for each intermediate array


def default_device() -> jax.Device:
    """The device on which JAX puts new arrays, which `jax.default_device` can change."""
    chosen = jax.config.jax_default_device  # type: ignore[attr-defined]
    return chosen if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)[0]


def on_cpu() -> bool:
    """Whether to arrange work for a CPU, with few cores and small caches, and not for an accelerator."""
    return default_device().platform == "cpu" and not _AS_ACCELERATOR.value


@contextmanager
def as_accelerator() -> Iterator[None]:
    """Take the accelerator's branches on any device, in every thread. It is for testing them on a CPU."""
    before = _AS_ACCELERATOR.get_global()
    _AS_ACCELERATOR.set_global(True)
    try:
        yield
    finally:
        _AS_ACCELERATOR.set_global(before)


def map_to_fit(function: Callable[[Any], Any], items: Any, values_each: int) -> Any:
    """`jax.lax.map`. A CPU takes one item at a time, which stays in its cache, and an accelerator takes many.

    Args:
        values_each: The size of the largest array that `function` makes of one item.
    """
    count = len(jax.tree.leaves(items)[0])
    passes = math.ceil(count * values_each / _VALUES_AT_ONCE)
    return jax.lax.map(function, items, batch_size=None if on_cpu() else math.ceil(count / passes))


def map_in_threads(function: Callable[[Any], Any], items: Iterable[Any], threads: int) -> Iterator[Any]:
    """`function` of each item, in order, on the caller's device and at the caller's precision."""
    device, double = default_device(), jax.enable_x64.value

    def call(item: Any) -> Any:
        with jax.default_device(device), jax.enable_x64(double):  # each thread has its own of both
            return jax.block_until_ready(function(item))

    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(call, items)


def make_deterministic() -> None:
    """Make a GPU add in a fixed order, at some cost in speed. Call it before JAX is first used."""
    os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} --xla_gpu_deterministic_ops=true".strip()


def usable_cores() -> int:
    """The cores that this process may keep busy, which for a cluster's job are not the whole node's."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [*_cgroup_limits("", "cpu.max"), *_cgroup_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([allowed, *(math.ceil(quota / period) for quota, period in quotas)])


def usable_bytes() -> float:
    """The machine's memory, or less in a job, a container or under `ulimit -v`. Unlimited on Windows."""
    if sys.platform == "win32":
        return math.inf
    import resource

    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    address_space, _ = resource.getrlimit(resource.RLIMIT_AS)
    of_job = [*_cgroup_limits("", "memory.max"), *_cgroup_limits("memory", "memory.limit_in_bytes")]
    return min(limit for limit in (installed, address_space, *(limit for (limit,) in of_job)) if limit > 0)


def device_bytes() -> float:
    """The memory that JAX may fill on the default device: a GPU's own, or on a CPU the job's."""
    return (default_device().memory_stats() or {}).get("bytes_limit") or usable_bytes()


def _cgroup_limits(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in `files`, for this process's control group and each one above it that sets a limit.

    Version 1 of Linux's control groups has a tree for each `controller`. Version 2 has one, with no name.
    """
    for line in _text(_OWN_CGROUPS).splitlines():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            own = PurePosixPath(path.lstrip("/"))
            for group in (own, *own.parents):
                words = " ".join(_text(_CGROUPS / controller / group / name) for name in files).split()
                if words and all(word.isdigit() for word in words):  # "max" and "-1" mean no limit
                    yield [int(word) for word in words]


def _text(path: Path) -> str:
    return path.read_text() if os.access(path, os.R_OK) else ""
