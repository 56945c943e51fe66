"""Making `vmap` take a batch's members in turn. One lung's fields fit a CPU's cache, and many do not."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.core import Tracer
from jax.custom_batching import sequential_vmap
from jax.custom_derivatives import SymbolicZero


def in_turn(function: Callable[..., Any], *arguments: Any) -> Any:
    """`function(*arguments)`. It has reverse-mode derivatives of every order, and each goes in turn too.

    All that is traced must be among the `arguments`. The rest of them stay as they are.
    """
    leaves, structure = jax.tree.flatten(arguments)
    traced, of_traced = _some(leaves, [isinstance(leaf, Tracer) for leaf in leaves])
    copies = map(
        jnp.copy, traced
    )  # Under `vmap` a tracer may hold a NumPy array, which `custom_vjp` refuses.
    return _in_turn(lambda *given: function(*jax.tree.unflatten(structure, of_traced(given))), *copies)


def _some(values: Any, chosen: list[bool]) -> tuple[list, Callable[[Any], list]]:
    """The chosen values, and a function that puts others in their places."""
    rest = [None if is_chosen else value for value, is_chosen in zip(values, chosen, strict=True)]

    def with_others(others: Any) -> list:
        remaining = iter(others)
        return [
            next(remaining) if is_chosen else value for value, is_chosen in zip(rest, chosen, strict=True)
        ]

    return [value for value, is_chosen in zip(values, chosen, strict=True) if is_chosen], with_others


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _in_turn(function: Callable[..., Any], *arrays: Any) -> Any:
    """`sequential_vmap` has no reverse mode of its own. It traces twice, which `jit` makes once."""
    return sequential_vmap(jax.jit(function))(*arrays)


def _forward(function: Callable[..., Any], *primals: Any) -> tuple[Any, Any]:
    varies, structures = [primal.perturbed for primal in primals], []

    def with_residuals(*arrays: Any) -> tuple[Any, list]:
        varied, with_others = _some(arrays, varies)
        result, pull_back = jax.vjp(lambda *others: function(*with_others(others)), *varied)
        residuals, structure = jax.tree.flatten(pull_back)
        structures.append(structure)
        return result, residuals

    def backward(residuals: list, cotangent: Any) -> tuple:
        gradients = in_turn(
            lambda *given: jax.tree.unflatten(structures[0], given[0])(given[1]), residuals, cotangent
        )
        return tuple(_some([None] * len(varies), varies)[1](gradients))

    result, residuals = _in_turn(with_residuals, *(primal.value for primal in primals))
    return result, jax.tree_util.Partial(backward, residuals)


def _backward(_: Any, backward: Callable[[Any], tuple], cotangent: Any) -> tuple:
    def as_array(part: Any) -> Any:
        return np.zeros(part.shape, part.dtype) if isinstance(part, SymbolicZero) else part

    return backward(jax.tree.map(as_array, cotangent))


_in_turn.defvjp(_forward, _backward, symbolic_zeros=True)
