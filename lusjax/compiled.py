"""Compiling a function, and keeping what was traced of it for the next command.

JAX's own cache keeps machine code, but finds it only after Python has traced the function again. That is a
quarter of a short command. So the commands also keep each trace, as `jax.export` writes it.
"""

import hashlib
import io
import os
import pickle
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial, wraps
from importlib.metadata import version
from inspect import signature
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import jax
from jax.core import Tracer

from lusjax.devices import on_cpu

Function = TypeVar("Function", bound=Callable[..., Any])

# XLA's CPU back end leaves half of an AVX-512 register unused unless it is told. Other back ends ignore this.
WIDE_VECTORS = {"xla_cpu_prefer_vector_width": 512}
# For work that fits in one core's cache: `map_in_threads` then gives each core a part of its own.
ONE_CORE = {
    **WIDE_VECTORS,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_multi_thread_eigen": False,
}

_SETTINGS = jax.config.values
_IS_COMMAND = "LUSJAX_KEEPS_TRACES" in os.environ  # which the command line sets
_CACHE = _IS_COMMAND and _SETTINGS["jax_enable_compilation_cache"] and _SETTINGS["jax_compilation_cache_dir"]
_FILES = sorted(Path(__file__).parent.rglob("*.py")) if _CACHE else []
_SOURCE = hashlib.sha256(b"".join(map(Path.read_bytes, _FILES))).hexdigest()  # as it is being imported
_VERSIONS = [version(name) for name in ("jax", "flax", "numpy")] if _CACHE else []
_KNOWN_CODE = ("lusjax", "jax", "jaxlib", "flax", "numpy", "builtins", "functools", "copyreg")


def jit(
    *static: str, options: Mapping[str, Any] | None = None, opaque: bool = False
) -> Callable[[Function], Function]:
    """`jax.jit` as a decorator, with the names of the static arguments. Editors still see the signature.

    Args:
        options: For the compiler. They hold only for a call that no transformation encloses.
        opaque: Inside a transformation, hide the positional arguments' values from the compiler, which would
            otherwise work out at length whatever depends on constants alone.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        inner: Any = jax.jit(function, static_argnames=static)
        if not (_CACHE or options or opaque):
            return inner
        body = _with_kept_traces(function, static, Path(_CACHE, "traces")) if _CACHE else function
        outer: Any = jax.jit(body, static_argnames=static, compiler_options=dict(options or {}))

        @wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            if not traced((arguments, keywords)):
                return outer(*arguments, **keywords)
            return inner(*(jax.lax.optimization_barrier(arguments) if opaque else arguments), **keywords)

        def clear_cache() -> None:
            inner.clear_cache()
            outer.clear_cache()

        vars(call)["clear_cache"] = clear_cache
        return call

    return cast(Any, decorate)


def traced(values: Any) -> bool:
    """Whether work on these values is being traced, by `jit`, `vmap`, `grad` or a loop."""
    return any(isinstance(leaf, Tracer) for leaf in (*jax.tree.leaves(values), jax.device_put(0)))


def _with_kept_traces(function: Any, static: tuple[str, ...], folder: Path) -> Callable[..., Any]:
    @wraps(function)
    def body(*arguments: Any, **keywords: Any) -> Any:
        given = signature(function).bind(*arguments, **keywords).arguments
        fixed = {name: given.pop(name) for name in static if name in given}
        leaves, structure = jax.tree.flatten(given)
        shapes = [(leaf.shape, str(leaf.dtype), jax.typeof(leaf).weak_type) for leaf in leaves]
        name = _name_of((function.__module__, function.__qualname__, fixed, structure, shapes))
        if name is None or not on_cpu():
            return function(*arguments, **keywords)
        export = partial(_export, partial(function, **fixed), structure, shapes)
        trace, result_structure = _kept(folder / name, export)
        return result_structure.unflatten(jax.export.deserialize(trace).call(*leaves))

    return body


def _export(function: Callable[..., Any], structure: Any, shapes: list) -> tuple[bytearray, Any]:
    """The trace from leaves to leaves, and the structure of the result."""
    structures = []

    def flat(*leaves: Any) -> list:
        results, result_structure = jax.tree.flatten(function(**structure.unflatten(leaves)))
        structures.append(result_structure)
        return results

    given = (jax.ShapeDtypeStruct(shape, dtype, weak_type=weak) for shape, dtype, weak in shapes)
    return jax.export.export(jax.jit(flat))(*given).serialize(), structures[0]


def _kept(path: Path, make: Callable[[], Any]) -> Any:
    """What is kept at `path`, or else made. A file that is damaged, or cannot be written, only costs time."""
    with suppress(OSError, zlib.error):
        return pickle.loads(zlib.decompress(path.read_bytes()))
    made = make()
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(zlib.compress(pickle.dumps(made)))
    return made


def _name_of(call: tuple) -> str | None:
    """It changes with all that a trace depends on. A user's own code could change unseen, and gets none."""
    described = io.BytesIO()
    pickler = _KnownCodeOnly(described)
    pickler.fast = True  # so that equal values give equal bytes, whether or not they are one object
    try:
        pickler.dump((call, _VERSIONS, repr(jax.config.values), _SOURCE))
    except (pickle.PicklingError, AttributeError, TypeError, ValueError):
        return None
    return hashlib.sha256(described.getvalue()).hexdigest()


class _KnownCodeOnly(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType) and value.__module__.split(".")[0] not in _KNOWN_CODE:
            raise pickle.PicklingError(value)
        return NotImplemented
