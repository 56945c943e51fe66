"""Staggered differences on a grid that is stored as one long row.

A neighbour is then a plain slice at a fixed stride: 1 along x, a line's length along y, and all the cells of
one depth along z. XLA compiles these to loops several times faster than the same work on padded arrays.
Each line's end touches the next line's start, deep inside the absorbing layers. Every operator returns fewer
values than it takes, centred.
"""

from dataclasses import dataclass, replace
from functools import partial
from math import comb, sqrt

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


def series(order: int) -> list[float]:
    """The weights a of the derivative δ(1 + a₁δ² + a₂δ⁴ + ...), where δ is the two-point difference."""
    return [(-1) ** n * comb(2 * n, n) / (16**n * (2 * n + 1)) for n in range(1, order // 2)]


def courant_limit(order: int, courant: float, dimensions: int = 2) -> float:
    """The largest stable c dt / dx, when the stencil is tuned to the Courant number `courant`."""
    gain = 1 + sum(weight * (-4) ** n for n, weight in enumerate(series(order), 1))
    return 1 / (sqrt(dimensions) * (gain - (order > 2) * courant**2 * dimensions / 6))


def middle(values: Array, size: int) -> Array:
    """The central `size` of `values`."""
    start = (len(values) - size) // 2
    return values[start : start + size]


@dataclass(frozen=True)
class Stencil:
    """A derivative along `stride`, of `order` in space, which also cancels leapfrog's error in time.

    It goes from cells `to_faces`, or else back, and the two are minus each other's transpose. So the scheme
    keeps its energy in any medium.
    """

    order: int
    courant: float
    strides: tuple[int, ...]  # of every axis, ending with z
    stride: int
    to_faces: bool

    @property
    def width(self) -> int:
        return self.strides[-1]


def _derivative(stencil: Stencil, tissue: Array, values: Array) -> Array:
    stride = stencil.stride
    if stencil.to_faces:
        sharp = _add_middle(values, _zero_air(tissue, _sharpening(stencil, tissue, values)))
        return sharp[stride:] - sharp[:-stride]
    difference = values[stride:] - values[:-stride]
    return _add_middle(difference, _sharpening(stencil, tissue, _zero_air(tissue, difference)))


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def derivative(
    stencil: Stencil, tissue: Float[Array, " padded"], values: Float[Array, " n"]
) -> Float[Array, " fewer"]:
    """A two-point difference, with higher-order corrections from second differences that are zero in air.

    Since air holds no pressure, this mirrors the pressure at the air's surface, and no order of the stencil
    reaches across it. `tissue` is each cell's share that is not air.
    """
    return _derivative(stencil, tissue, values)


def _forward(stencil: Stencil, tissue: Array, values: Array) -> tuple[Array, tuple[Array, Array]]:
    return _derivative(stencil, tissue, values), (tissue, values)


def _transpose(stencil: Stencil, given: tuple[Array, Array], cotangent: Array) -> tuple[Array, Array]:
    """JAX would derive the same, but as a sum of padded arrays, which XLA runs at half the speed."""
    tissue, values = given
    reach = (stencil.order - 2) * stencil.width + stencil.stride
    opposite = replace(stencil, to_faces=not stencil.to_faces)
    (of_tissue,) = jax.vjp(lambda share: _derivative(stencil, share, values), tissue)[1](cotangent)
    return of_tissue, -derivative(opposite, jnp.pad(tissue, reach), jnp.pad(cotangent, reach))


derivative.defvjp(_forward, _transpose)


def _sharpening(stencil: Stencil, tissue: Array, values: Array) -> Array:
    if stencil.order == 2:
        return jnp.zeros_like(values)
    first, *higher = series(stencil.order)
    size, along = len(values) - (stencil.order - 2) * stencil.width, stencil.stride
    in_time = stencil.courant**2 / 24
    total = (-2 * first - 2 * len(stencil.strides) * in_time) * middle(values, size)
    for stride in sorted(stencil.strides, key=lambda stride: stride != along):
        total += (in_time + first * (stride == along)) * middle(_neighbours(values, stride), size)
    power = _second_difference(values, along)
    for weight in higher:
        power = _second_difference(_zero_air(tissue, power), along)
        total += weight * middle(power, size)
    return total


def _add_middle(values: Array, fewer: Array) -> Array:
    return middle(values, len(fewer)) + fewer


def _zero_air(tissue: Array, values: Array) -> Array:
    return middle(tissue, len(values)) * values


def _neighbours(values: Array, stride: int) -> Array:
    return values[2 * stride :] + values[: -2 * stride]


def _second_difference(values: Array, stride: int) -> Array:
    return _neighbours(values, stride) - 2 * values[stride:-stride]
