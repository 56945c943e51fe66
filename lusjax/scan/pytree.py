"""Dataclasses that pass through `jit`, `vmap` and `grad`, with their axes and settings as static parts."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, TypeVar

import jax
import numpy as np

Kind = TypeVar("Kind", bound=type)


def pytree(*leaves: str) -> Callable[[Kind], Kind]:
    """Register a frozen dataclass whose fields `leaves` may be traced.

    Unlike with `jax.tree_util.register_dataclass`, the other fields may hold NumPy arrays, and the class's
    checks do not run when JAX rebuilds it around a batch or a placeholder.
    """

    def register(kind: Kind) -> Kind:
        def flatten(value: Any) -> tuple[list[tuple[Any, Any]], _Static]:
            children = [(jax.tree_util.GetAttrKey(name), getattr(value, name)) for name in leaves]
            return children, _Static(
                {name: part for name, part in _fields(value).items() if name not in leaves}
            )

        def unflatten(static: Any, children: Iterable[Any]) -> Any:
            value: Any = object.__new__(kind)
            vars(value).update(static.values, **dict(zip(leaves, children, strict=True)))
            return value

        jax.tree_util.register_pytree_with_keys(kind, flatten, unflatten)
        return kind

    return register


def is_traced(values: Any) -> bool:
    """Whether an array is one of those that `jit`, `vmap` and `grad` pass, whose values cannot be read."""
    return isinstance(values, jax.core.Tracer)


def on_host(values: Any) -> Any:
    """An array as NumPy's, unless it is traced."""
    return values if is_traced(values) else np.asarray(values)


@dataclass(frozen=True, eq=False, repr=False)
class _Static:
    """Compared by value, so that equal scans share compiled code."""

    values: Mapping[str, Any]

    def __hash__(self) -> int:
        return hash(tuple(self.values))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Static) and _same(self.values, other.values)

    def __repr__(self) -> str:
        return f"static({', '.join(self.values)})"


def _same(ours: Any, theirs: Any) -> bool:
    if ours is theirs:
        return True
    if is_dataclass(ours) and type(ours) is type(theirs):
        return _same(_fields(ours), _fields(theirs))
    if isinstance(ours, Mapping) and isinstance(theirs, Mapping):
        return ours.keys() == theirs.keys() and all(_same(ours[name], theirs[name]) for name in ours)
    return np.array_equal(ours, theirs)


def _fields(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in fields(value)}
