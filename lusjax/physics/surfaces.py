"""Air surfaces that lie between cells.

A cell whose centre is in air holds no pressure. That alone would put each surface up to a cell too deep. So
the tissue beside it is also *released*: it loses pressure as if it had κ more neighbours of air.

    ∂²p/∂t² = (c / dx)² (Σ (neighbour − p) − κ p)

If the surface lies a fraction θ of the way to an air cell, κ = 1/θ − 1. That is the second-order rule of
Gibou et al. (J. Comput. Phys. 176, 2002). It needs surfaces that are smooth across a cell, but alveolar walls
are thinner than one. So the distance may be given on finer points. Close to air, the pressure has the same
profile for every wave. A short diffusion on the fine points finds that profile, and κ is set so that the
cells reproduce it. Such a κ may be negative, and is then stable only with the air around it.
"""

from itertools import product
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float

from lusjax.compiled import jit
from lusjax.physics.stencil import middle

REACH_CELLS = 4  # air further than this from a cell does not change its κ
_MOST_RELEASE = 1e4  # such a cell is as good as air
_DIFFUSION_TIME = 0.75  # in squared cells
_REFILL = 0.2  # in that time's units. It keeps the shape from vanishing in thin walls.
_STEP_SHARE = 0.9  # of the longest step that keeps the diffusion positive
_BLOCK_CELLS = {2: (56, 248), 3: (72, 60, 96)}  # blocks of one shape share their compiled code

Cells = tuple[Bool[Any, "*cell"], Float[Any, "*cell"]]
"""Whether each cell's centre is in air, and its κ."""


def air_and_release(distance: Float[ArrayLike, "*point"], points: int, periodic: bool = False) -> Cells:
    """Put surfaces on the grid.

    Args:
        distance: To the nearest surface, negative in air, in any unit.
        points: How many of its values lie along a cell. It is odd, so that one is at the centre.
        periodic: Whether the sides join up. Otherwise, as at the top and bottom, the edges continue.
    """
    shape = tuple(size // points for size in np.shape(distance))

    def around(starts: tuple[int, ...], sizes: tuple[int, ...]) -> Any:
        values: Any = distance
        for axis, (start, size) in enumerate(zip(starts, sizes, strict=True)):
            places = np.arange((start - REACH_CELLS) * points, (start + size + REACH_CELLS) * points)
            length = shape[axis] * points
            values = values.take(places % length if periodic and axis else places.clip(0, length - 1), axis)
        return values

    if not isinstance(distance, np.ndarray):
        return _inside(around((0,) * len(shape), shape), points)
    air, release, sizes = np.zeros(shape, bool), np.zeros(shape, distance.dtype), _BLOCK_CELLS[len(shape)]
    sizes = min(sizes[0], shape[0]) if len(shape) == 3 else sizes[0], *sizes[1:]
    for starts in product(*(range(0, whole, size) for whole, size in zip(shape, sizes, strict=True))):
        block, values = tuple(map(slice, starts, np.add(starts, sizes))), around(starts, sizes)
        if values.min() > 0 or values.max() <= 0:
            air[block] = values.flat[0] <= 0
            continue
        with jax.core.eval_context():  # also within a trace of something else
            found = _inside(values, points)
        air[block], release[block] = (np.asarray(each)[tuple(map(slice, air[block].shape))] for each in found)
    return air, release


def passive_at_edges(release: Float[Any, "*cell"], cells: int) -> Float[Any, "*cell"]:
    """Clip κ to zero or more in the outer `cells`, where the domain cuts off the air that kept it stable."""
    library = np if isinstance(release, np.ndarray) else jnp
    inner = library.pad(library.ones(np.maximum(np.subtract(release.shape, 2 * cells), 0), bool), cells)
    return library.where(inner[tuple(map(slice, release.shape))], release, library.maximum(release, 0))


def steadied(release: Float[Array, "*cell"], dimensions: int) -> Float[Array, "*cell"]:
    """The factor on a released cell's modulus that keeps it stable at the usual time step.

    The error is of second order, since a cell with a large κ has little pressure.
    """
    return 1 / (1 + release / (4 * dimensions))


@jit("points")
def _inside(distance: Float[Array, "*point"], points: int) -> Cells:
    """The air and κ of all cells but the outer `REACH_CELLS`. Arrays are one long row, as in `stencil`."""
    fine, axes = distance.shape, distance.ndim
    strides = [prod(fine[axis + 1 :]) for axis in range(axes)]
    flat = distance.ravel()
    tissue = flat > 0
    beyond = jnp.pad(_sum_around(jnp.maximum(-flat, 0), strides), strides[0])
    release = tissue * beyond / jnp.where(tissue, jnp.maximum(flat, beyond / _MOST_RELEASE), 1)

    def centres(values: Array) -> Array:
        return values.reshape(fine)[(slice(points // 2, None, points),) * axes]

    air = ~centres(tissue)
    if points == 1:
        found = centres(release)
    else:
        shape, curvature = map(centres, _shape_near_air(tissue, release, strides, points))
        neighbours = sum(jnp.roll(shape, way, axis) for axis in range(axes) for way in (1, -1))
        excess = neighbours - 2 * axes * shape - curvature
        found = jnp.where(air, 0, excess / jnp.where(air, 1, jnp.maximum(shape, excess / _MOST_RELEASE)))
    inner = (slice(REACH_CELLS, -REACH_CELLS),) * axes
    return air[inner], found[inner]


def _shape_near_air(tissue: Array, release: Array, strides: list[int], points: int) -> tuple[Array, Array]:
    """A field that is 0 in air and 1 far from it, and its Laplacian in cells."""
    rate = _STEP_SHARE / (2 * len(strides))
    step_time = rate / points**2
    refill, size = _REFILL * step_time, len(tissue) - 2 * strides[0]
    kept = middle(tissue / (1 + rate * release), size)

    def step(shape: Array, spare: Array) -> Array:
        own = (1 - _STEP_SHARE - refill) * middle(shape, size)
        new = kept * (own + rate * _sum_around(shape, strides) + refill)
        return lax.dynamic_update_slice(spare, new, (strides[0],))

    def two_steps(both: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], None]:
        odd = step(*both)
        return (step(odd, both[0]), odd), None

    start, pairs = tissue.astype(release.dtype), round(_DIFFUSION_TIME / step_time / 2)
    shape, before = lax.scan(jax.checkpoint(two_steps, prevent_cse=False), (start, start), length=pairs)[0]
    return before, (shape - before) / step_time - _REFILL * (1 - before)


def _sum_around(values: Array, strides: list[int]) -> Array:
    size = len(values) - 2 * strides[0]
    return sum(middle(values[2 * stride :] + values[: -2 * stride], size) for stride in strides)  # type: ignore[return-value]
