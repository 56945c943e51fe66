"""The echo of the medium below a row, with a hand-written adjoint that costs about three more runs.

Differentiating `scheme.step` automatically costs twenty. Here the adjoint wave is stepped backwards as
cheaply as the wave itself. The two are multiplied only every few steps, which loses nothing if both are
band-limited. Only the simplest scheme is covered: second order, linear, and without relaxation.
"""

from functools import partial
from math import isqrt
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from lusjax.physics import scheme
from lusjax.physics.medium import Grid, Maps, Row, as_floats
from lusjax.physics.scheme import Coefficients, State
from lusjax.physics.stencil import middle


class _Layout(NamedTuple):
    grid: Grid
    row: int
    width: int


class _Adjoint(NamedTuple):
    """The cotangents of a step's falls in strain and of its forces, negated, along x and z.

    The strains' are padded by a row of zeros on each side, as the pressure is. The outflow's is not negated.
    """

    strain: tuple[Array, ...]
    force: tuple[Array, ...]
    outflow: tuple[Array, ...]


def echo_rows(
    medium: Maps, grid: Grid, signal: Float[Array, "step x"], row: int, every: int
) -> Float[Array, "step x"]:
    """Apply `signal` as a force on the top of `row`, and return the pressure there without the source's.

    The source's own pressure has opposite signs on its two sides, so their mean is the echo alone.

    Args:
        every: The gradient in the medium is summed over one step in this many. It is exact while the highest
            frequencies of the signal and of the cotangent add up to less than the rate of those steps.
    """
    assert grid.order == 2 and not grid.relaxations and medium.b_over_a is None
    medium, signal = as_floats(medium, signal)
    given = scheme.coefficients(medium, grid)
    pushes = signal * scheme.per_pascal(medium, given, grid, Row(row, "velocity"), None)[None]
    return _echoes(_Layout(grid, row, signal.shape[1]), every, given, pushes)


@partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _echoes(layout: _Layout, every: int, given: Coefficients, pushes: Array) -> Array:
    # One body for both rules, so that under `vmap` they agree on the batch's axis.
    return _forward(layout, every, given, pushes)[0]


def _step(layout: _Layout, given: Coefficients, state: State, push: Array) -> tuple[State, Array]:
    grid, row, width = layout
    state = scheme.step(state, given, grid, (1, width), Row(row, "velocity"), push, None)
    return state, scheme.read(state, grid, (Row(row - 1), Row(row)), width, None).mean(axis=0)


def _chunks(values: Array, every: int) -> Float[Array, "chunk group step x"]:
    groups = isqrt(len(values) // every) or 1
    return jnp.pad(values, ((0, -len(values) % (groups * every)), (0, 0))).reshape(
        -1, groups, every, values.shape[1]
    )


def _forward(layout: _Layout, every: int, given: Coefficients, pushes: Array) -> tuple[Array, tuple]:
    def chunk(start: State, pushes: Array) -> tuple[State, tuple[State, Array]]:
        state, echoes = lax.scan(partial(_step, layout, given), start, pushes.reshape(-1, layout.width))
        return state, (start, echoes)

    starts, echoes = lax.scan(chunk, scheme.at_rest(given), _chunks(pushes, every))[1]
    return echoes.reshape(-1, layout.width)[: len(pushes)], (given, pushes, starts)


def _backward(layout: _Layout, every: int, kept: tuple, cotangents: Array) -> tuple[Coefficients, Array]:
    """Recompute each chunk from its start, keeping the fields only at the first step of each group."""
    given, pushes, starts = kept
    step, step_back = partial(_step, layout, given), partial(_step_back, layout, given)

    def group(before: State, pushes: Array) -> tuple[State, State]:
        after, _ = step(before, pushes[0])
        return lax.scan(step, after, pushes[1:])[0], before._replace(
            velocity=after.velocity, outflow=after.outflow
        )

    def group_back(carry: tuple[_Adjoint, Coefficients], inputs: tuple[State, Array]) -> tuple:
        (adjoint, sums), (fields, cotangents) = carry, inputs
        adjoint, later = lax.scan(step_back, adjoint, cotangents[1:], reverse=True)
        earlier, first = step_back(adjoint, cotangents[0])
        found = _gradient(layout, given, fields, (earlier, adjoint), cotangents[0])
        return (earlier, jax.tree.map(jnp.add, sums, found)), jnp.concatenate([first[None], later])

    def chunk_back(carry: tuple[_Adjoint, Coefficients], inputs: tuple[State, Array, Array]) -> tuple:
        start, pushes, cotangents = inputs
        return lax.scan(group_back, carry, (lax.scan(group, start, pushes)[1], cotangents), reverse=True)

    rest, nothing = scheme.at_rest(given), jax.tree.map(jnp.zeros_like, given)
    carry = _Adjoint((rest.pressure, rest.pressure), rest.velocity, rest.outflow), nothing
    inputs = starts, _chunks(pushes, every), _chunks(cotangents, every)
    forces: Array
    (_, sums), forces = lax.scan(chunk_back, carry, inputs, reverse=True)
    on_row = slice(layout.row * layout.width, (layout.row + 1) * layout.width)
    per_force = given.face_kept[1][on_row] / given.buoyancy[1][on_row]
    of_pushes = forces.reshape(-1, layout.width)[: len(pushes)] * per_force[None]
    return jax.tree.map(lambda total: every * total, sums), of_pushes


_echoes.defvjp(_forward, _backward)


def _of_pressure(layout: _Layout, given: Coefficients, adjoint: _Adjoint, cotangent: Array) -> Array:
    """The cotangent of the pressure that a step ends with."""
    _, row, width = layout
    total = _difference(adjoint.force[0], 1) + _difference(adjoint.force[1], width)
    total += sum(release * each for release, each in zip(given.release, adjoint.outflow, strict=True))
    sides = (row - 1) * width + jnp.arange(2 * width)
    return total.at[sides].add(jnp.tile(cotangent / 2, 2), unique_indices=True, wrap_negative_indices=False)


def _step_back(
    layout: _Layout, given: Coefficients, adjoint: _Adjoint, cotangent: Array
) -> tuple[_Adjoint, Array]:
    width = layout.width
    of_strain = given.modulus * _of_pressure(layout, given, adjoint, cotangent)
    strain, force = [], []
    for axis, stride in enumerate((1, width)):
        kept, old = given.cell_kept[axis], adjoint.strain[axis]
        strain.append(lax.dynamic_update_slice(old, kept * (kept * old[width:-width] + of_strain), (width,)))
        kept, old = given.face_kept[axis], adjoint.force[axis]
        force.append(
            kept * (kept * old + given.buoyancy[axis] * middle(_difference(strain[axis], stride), len(old)))
        )
    outflow = tuple(old - strain[0][width:-width] for old in adjoint.outflow)
    on_row = force[1][layout.row * width : (layout.row + 1) * width]
    return _Adjoint(tuple(strain), tuple(force), outflow), on_row


def _gradient(
    layout: _Layout, given: Coefficients, fields: State, adjoints: tuple[_Adjoint, _Adjoint], cotangent: Array
) -> Coefficients:
    """One step's part of the gradient.

    Args:
        fields: The pressure and the strains that the step starts with, and the flows that it ends with.
        adjoints: Once the step has been taken back, and before.
    """
    width, (earlier, later) = layout.width, adjoints
    of_pressure = _of_pressure(layout, given, later, cotangent)
    buoyancy, cell_kept, strain = [], [], jnp.zeros_like(of_pressure)
    for axis, stride in enumerate((1, width)):
        force = middle(_difference(fields.pressure, stride), len(earlier.force[axis]))
        buoyancy.append(-earlier.force[axis] / given.buoyancy[axis] * force)
        kept, old = given.cell_kept[axis], fields.strain[axis]
        fall = sum(fields.outflow if axis == 0 else (), _difference(fields.velocity[axis], stride))
        of_strain = kept * later.strain[axis][width:-width] + given.modulus * of_pressure
        cell_kept.append(of_strain * (2 * kept * old - fall))
        strain += kept * (kept * old - fall)
    nothing = jax.tree.map(jnp.zeros_like, given)
    return nothing._replace(
        buoyancy=tuple(buoyancy),
        cell_kept=tuple(cell_kept),
        modulus=of_pressure * strain,
        release=tuple(each * fields.pressure[width:-width] for each in earlier.outflow),
    )


def _difference(values: Array, stride: int) -> Array:
    return values[stride:] - values[:-stride]
