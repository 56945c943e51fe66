"""Compiling the solvers' steps for speed where JAX allows it, and plainly inside a transformation."""

from collections.abc import Callable, Mapping
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple, cast

import jax

from lusjax.compiled import WIDE_VECTORS, Function, outermost, traced

# For work that fits in one core's cache: each core then takes an event of its own.
ONE_CORE = {
    **WIDE_VECTORS,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_multi_thread_eigen": False,
}
_MAPPINGS, _MOST_MAPPINGS = Path("/proc/self/maps"), 40_000  # Linux ends a process at 65,530
_COMPILED: list[Any] = []


def tuned(options: Mapping[str, Any], *static: str) -> Callable[[Function], Function]:
    """`jax.jit` with compiler `options`, which only an outermost call may have, and `static` keywords."""

    def decorate(function: Callable[..., Any]) -> Any:
        outer = outermost(function, static, options)
        inner = jax.jit(function, static_argnames=static)
        _COMPILED.extend((outer, inner))

        @wraps(function)
        def call(*arrays: Any, **keywords: Any) -> Any:
            if not traced(arrays):
                return outer(*arrays, **keywords)
            # Without the barrier, XLA would work out at length whatever depends on constants alone.
            return inner(*jax.lax.optimization_barrier(arrays), **keywords)

        return call

    return cast(Any, decorate)


class Recorder(NamedTuple):
    """Solves an event, from what all events share and what it has of its own. Equal ones share code."""

    function: Callable[..., Any]
    settings: tuple[Any, ...]

    def __call__(self, shared: Any, event: Any) -> Any:
        return self.function(shared, event, *self.settings)


@tuned({}, "record")
def record_together(shared: Any, events: Any, *, record: Recorder) -> Any:
    """Several events at once, as an accelerator needs them."""
    return jax.vmap(lambda event: record(shared, event))(events)


def make_room_for_code() -> None:
    """Drop the solvers' compiled code before Linux's limit on memory maps. Each new shape adds about 700."""
    if _MAPPINGS.exists() and _MAPPINGS.read_bytes().count(b"\n") > _MOST_MAPPINGS:
        for function in _COMPILED:
            function.clear_cache()
