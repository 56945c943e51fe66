"""Compiling the solvers' steps for speed where JAX allows it, and plainly inside a transformation."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax

from lusjax.compiled import Function, jit

_MAPPINGS, _MOST_MAPPINGS = Path("/proc/self/maps"), 40_000  # Linux ends a process at 65,530
_COMPILED: list[Any] = []


def tuned(options: Mapping[str, Any], *static: str) -> Callable[[Function], Function]:
    """`jit` with compiler `options` and `static` keywords, whose code `make_room_for_code` may drop."""

    def decorate(function: Function) -> Function:
        _COMPILED.append(compiled := jit(*static, options=options, opaque=True)(function))
        return compiled

    return decorate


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
