"""What tells a run with a user's own network or loss from a run with another."""

import hashlib
import sys
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

_LIBRARIES = {"lusjax", "jax", "flax", "optax", "numpy", *sys.stdlib_module_names}


def own_code(loss: Any) -> dict[str, str]:
    """A hash, by name, of each function and dataclass from outside lusjax that `loss` is built from.

    It covers their code, their fields, and the numbers and texts that they close over.
    """
    found: dict[str, str] = {}
    pending, seen = [loss], {}
    while pending:
        part = pending.pop()
        if id(part) in seen:
            continue
        seen[id(part)] = part
        inner, named = list(_parts_of(part)), part if isinstance(part, FunctionType | partial) else type(part)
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
    elif isinstance(part, partial):
        yield from (part.func, *part.args, *part.keywords.values())
    elif isinstance(part, MethodType):
        yield from (part.__func__, part.__self__)
    elif is_dataclass(part) and not isinstance(part, type):  # Flax's modules are dataclasses.
        yield from (getattr(part, field.name) for field in fields(part))
        yield vars(type(part)).get("__call__")


def _plain(value: Any) -> Any:
    """What can be compared from one process to the next."""
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, _plain(value.co_consts)
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return value if isinstance(value, int | float | str) else None
