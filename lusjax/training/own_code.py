"""Hashing a user's own network or loss, so that a run is not resumed with different code."""

import dis
import hashlib
import sys
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

import jax
import numpy as np

_LIBRARIES = {"lusjax", "jax", "flax", "optax", "numpy", *sys.stdlib_module_names}


def own_code(loss: Any) -> dict[str, str]:
    """A hash, by name, of each function and dataclass from outside lusjax that `loss` is built from.

    It covers their code, their fields and methods, and the numbers, arrays and texts that they refer to.
    """
    found: dict[str, str] = {}
    pending, seen = [loss], {}
    while pending:
        part = pending.pop()
        if id(part) in seen:
            continue
        seen[id(part)] = part
        inner = list(_parts_of(part))
        named = part if isinstance(part, FunctionType | partial | type) else type(part)
        if inner and _is_own(named):
            name = getattr(named, "__qualname__", "partial")
            plain = [_plain(value) for value in inner]
            found[name] = hashlib.sha256(repr((found.get(name), plain)).encode()).hexdigest()[:8]
        pending += inner
    return found


def _is_own(named: Any) -> bool:
    return isinstance(named, partial) or str(named.__module__).partition(".")[0] not in _LIBRARIES


def _parts_of(part: Any) -> Iterator[Any]:
    if hasattr(part, "__wrapped__"):  # by jax.jit, or by Flax
        yield part.__wrapped__
    if isinstance(part, FunctionType):
        yield from (part.__code__, *(part.__defaults__ or ()))
        yield from (cell.cell_contents for cell in part.__closure__ or () if not hasattr(part, "__wrapped__"))
        if _is_own(part) and not hasattr(part, "__wrapped__"):
            yield from (part.__kwdefaults__ or {}).values()
            yield from (part.__globals__[name] for name in _names(part.__code__) if name in part.__globals__)
    elif isinstance(part, partial):
        yield from (part.func, *part.args, *part.keywords.values())
    elif isinstance(part, MethodType):
        yield from (part.__func__, part.__self__)
    elif isinstance(part, type):
        members = vars(part).items() if _is_own(part) else ()
        yield from (member for name, member in members if name == "__call__" or not name.startswith("__"))
    elif is_dataclass(part):  # Flax's modules are dataclasses.
        yield from (type(part), *(getattr(part, field.name) for field in fields(part)))
    elif callable(part) and _is_own(type(part)):
        yield from (type(part), *getattr(part, "__dict__", {}).values())


def _names(code: CodeType) -> Iterator[str]:
    """The global names that the code reads, in its inner functions too."""
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _plain(value: Any) -> Any:
    """What can be compared from one process to the next."""
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, _plain(value.co_consts)
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.ndarray | np.number | jax.Array) and jax.numpy.issubdtype(value.dtype, np.number):
        return hashlib.sha256(np.asarray(value).tobytes()).hexdigest()
    return value if isinstance(value, int | float | str) else None
