"""Compiling a function without hiding its signature from editors and type checkers."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import jax

Function = TypeVar("Function", bound=Callable[..., Any])


def jit(*static: str) -> Callable[[Function], Function]:
    """`jax.jit` as a decorator, with the names of the static arguments."""
    return cast(Any, partial(jax.jit, static_argnames=static))
