"""One time step of the full-wave equations, on a staggered grid of 2 or 3 dimensions.

    ρ ∂v/∂t = −∇p      ∂s/∂t = −∇·v      p = K (s + β s²) − Σ Kₗ rₗ      Tₗ ∂rₗ/∂t = s − rₗ

The strain s is kept as a part for each axis, which makes the absorbing layers perfectly matched. Air takes
the strain away, as those layers do. Tissue beside a surface that lies between cells also flows into the air;
see `surfaces`. A *row* is all the cells of one depth.
"""

from math import prod
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Int

from lusjax.physics.medium import Grid, Maps, Row, kept_by_air
from lusjax.physics.stencil import Stencil, derivative, middle
from lusjax.physics.surfaces import passive_at_edges, steadied

_LAYER_NEPERS = 9.0  # the loss of a wave that crosses an absorbing layer and comes back
_ROUGH_RELEASE = 0.1  # above about this κ the pressure has a kink, so the stencil drops to second order

Bend = Int[Array, " x"] | None
"""How many rows lower a driven or recorded row lies in each column, for a face that is not flat."""


class State(NamedTuple):
    """The fields, each as one long row (see `stencil`). Some reach a few rows beyond the medium."""

    pressure: Array
    velocity: tuple[Array, ...]  # along x, any y, and z, in cells a step
    strain: tuple[Array, ...]
    relaxed: tuple[Array, ...]
    outflow: tuple[Array, ...]  # into the air, if any surface lies between cells


class Coefficients(NamedTuple):
    """The medium, laid out like the fields. The axes are in the velocity's order."""

    tissue: Array  # each cell's share that is clear of air
    buoyancy: tuple[Array, ...]
    face_kept: tuple[Array, ...]
    cell_kept: tuple[Array, ...]
    modulus: Array
    relaxing: tuple[Array, ...]
    stiffening: Array | None
    release: tuple[Array, ...]


def strides_of(shape: tuple[int, ...]) -> tuple[int, ...]:
    """How far apart neighbours lie in the long row, along x, any y, and z."""
    return tuple(prod(shape[axis + 1 :]) for axis in reversed(range(len(shape))))


def coefficients(medium: Maps, grid: Grid) -> Coefficients:
    """The coefficients of a time step, from a medium's maps as floats."""
    speed, density = jnp.asarray(medium.speed_m_s), jnp.asarray(medium.density_kg_m3)
    rows, strides, halo = len(speed), strides_of(speed.shape), _halo_rows(grid)
    width = strides[-1]
    faces = (rows + 2 * halo) * width
    air = jnp.broadcast_to(jnp.asarray(0 if medium.air is None else medium.air, speed.dtype), speed.shape)
    bulk, kept = density * speed**2, kept_by_air(air, grid.courant)
    tissue, release = 1 - air, []
    if medium.release is not None:
        kappa = passive_at_edges(medium.release, grid.layer_cells)
        bulk *= steadied(kappa, speed.ndim)
        tissue /= 1 + (kappa / _ROUGH_RELEASE) ** 2
        release = [kappa * (grid.step_s / grid.cell_m) ** 2 / density]
    instant: ArrayLike = 1.0
    strengths: list[Array] = []
    if medium.attenuation_db_cm_mhz is not None and grid.relaxations:
        instant, strengths = grid.relaxation.fit(speed, medium.attenuation_db_cm_mhz, medium.exponent)
    elif medium.attenuation_db_cm_mhz is not None:
        nepers_m = grid.relaxation.nepers_m(medium.attenuation_db_cm_mhz, medium.exponent)
        kept *= jnp.exp(-nepers_m * speed * grid.step_s)

    wide = jnp.broadcast_to(density, speed.shape).reshape(rows, width)
    wide = jnp.pad(wide, ((halo + 1, halo + 1), (0, 0)), mode="edge").ravel()
    buoyancy = tuple(
        2 * (grid.step_s / grid.cell_m) ** 2 / middle(wide[stride:] + wide[:-stride], faces + stride)
        for stride in strides
    )
    face_kept, cell_kept = [], []
    for stride, cells in zip(strides, speed.shape[::-1], strict=True):
        places = np.arange(-halo, rows + halo + 1) if stride == width else np.arange(cells)
        on_faces, in_cells = kept_share(places, cells, grid), kept_share(np.arange(cells) + 0.5, cells, grid)
        face_kept.append(jnp.resize(jnp.repeat(on_faces, stride), (faces + stride,)))
        cell_kept.append(kept.ravel() * jnp.resize(jnp.repeat(in_cells, stride), (rows * width,)))
    return Coefficients(
        jnp.pad(tissue.ravel(), (2 * halo + 1) * width),
        buoyancy,
        tuple(face_kept),
        tuple(cell_kept),
        (bulk * instant).ravel(),
        tuple((bulk * strength).ravel() for strength in strengths),
        None if medium.b_over_a is None else (bulk * (1 + jnp.asarray(medium.b_over_a) / 2)).ravel(),
        tuple(each.ravel() for each in release),
    )


def kept_share(places: np.ndarray, cells: int, grid: Grid) -> np.ndarray:
    """The share of a field that the absorbing layers leave after half a step, at `places` among `cells`."""
    inside = np.clip(1 - np.minimum(places, cells - places) / grid.layer_cells, 0, 1)
    peak = 1.5 * _LAYER_NEPERS * grid.courant / grid.layer_cells
    return np.exp(-peak * inside**2 / 2).astype(np.float32)


def at_rest(given: Coefficients) -> State:
    """A state with no wave in it."""
    shapes = given.tissue, given.buoyancy, given.cell_kept, given.relaxing, given.release
    return State(*jax.tree.map(lambda like: jnp.zeros_like(like, given.modulus.dtype), shapes))


def per_pascal(medium: Maps, given: Coefficients, grid: Grid, source: Row, bend: Bend) -> Float[Array, " x"]:
    """The source term on a row that sends down a plane wave of one pascal."""
    speed, density = jnp.asarray(medium.speed_m_s), jnp.asarray(medium.density_kg_m3)
    width = prod(speed.shape[1:])
    if source.field == "pressure":
        return 2 * grid.step_s / grid.cell_m / _row((density * speed).ravel(), source.row, width, bend)
    return 2 * _row(given.buoyancy[-1], source.row + _halo_rows(grid), width, bend)


@jax.named_scope("wave_step")
def step(
    state: State,
    given: Coefficients,
    grid: Grid,
    strides: tuple[int, ...],
    source: Row,
    push: Array,
    bend: Bend,
) -> State:
    """Advance one step, and add `push` to the `source` row."""
    size = len(given.modulus)
    velocity, strain = list(state.velocity), list(state.strain)
    if source.field == "pressure":
        strain[-1] = _add_row(strain[-1], source.row, push, bend)
    else:
        row = source.row + _halo_rows(grid)
        velocity[-1] = _add_row(velocity[-1], row, push, bend)
        if bend is not None:
            risers, inward = _risers(bend)
            velocity[0] = _add_row(velocity[0], row, inward * push, risers)
    outflow = tuple(
        old + release * middle(state.pressure, size)
        for old, release in zip(state.outflow, given.release, strict=True)
    )
    for axis, stride in enumerate(strides):
        to_faces, to_cells = (
            Stencil(grid.order, grid.courant, strides, stride, way) for way in (True, False)
        )
        force = middle(derivative(to_faces, given.tissue, state.pressure), len(velocity[axis]))
        velocity[axis] = _advance(velocity[axis], given.buoyancy[axis] * force, given.face_kept[axis])
        fall = sum(outflow if axis == 0 else (), derivative(to_cells, given.tissue, velocity[axis]))
        strain[axis] = _advance(strain[axis], fall, given.cell_kept[axis])
    total = sum(strain[1:], strain[0])
    rates = grid.relaxation.rates.tolist()
    relaxed = tuple(old + rate * (total - old) for old, rate in zip(state.relaxed, rates, strict=False))
    pressure = total * (
        given.modulus if given.stiffening is None else given.modulus + given.stiffening * total
    )
    pressure -= sum(modulus * each for modulus, each in zip(given.relaxing, relaxed, strict=True))
    # Updated in place, since padding would add a test for each cell to the loop.
    pressure = lax.dynamic_update_slice(state.pressure, pressure, ((len(given.tissue) - size) // 2,))
    return State(pressure, tuple(velocity), tuple(strain), relaxed, outflow)


def _advance(old: Array, fall: Array, kept: Array) -> Array:
    return kept * (kept * old - fall)


def read(
    state: State, grid: Grid, receivers: tuple[Row, ...], width: int, bend: Bend
) -> Float[Array, "receiver x"]:
    """The pressure in Pa, or the velocity in m/s, along each of `receivers`.

    The velocity of a bent row is all that flows through it in each column, sideways too.
    """
    halo = _halo_rows(grid)

    def velocity(row: int) -> Array:
        flow = _row(state.velocity[-1], row + halo, width, bend)
        if bend is not None:
            risers, inward = _risers(bend)
            flow += inward * _row(state.velocity[0], row + halo, width, risers)
        return flow * (grid.cell_m / grid.step_s)

    return jnp.stack(
        [
            _row(state.pressure, row + 2 * halo + 1, width, bend) if field == "pressure" else velocity(row)
            for row, field in receivers
        ]
    )


def _risers(bend: Int[Array, " x"]) -> tuple[Int[Array, " x"], Int[Array, " x"]]:
    """A bent row is a staircase. Give the row of the riser on each column's left, and its inward sign."""
    left = jnp.concatenate([bend[:1], bend[:-1]])
    return jnp.minimum(left, bend), left - bend


def _row(values: Array, row: int, width: int, bend: Bend) -> Array:
    if bend is None:
        return lax.dynamic_slice(values, (row * width,), (width,), allow_negative_indices=False)
    return values.at[(row + bend) * width + jnp.arange(width)].get(mode="clip")


def _add_row(values: Array, row: int, push: Array, bend: Bend) -> Array:
    """Add by a scatter. XLA would fuse a slice's update into the field's loop, and slow it tenfold."""
    cells = (row if bend is None else row + bend) * len(push) + jnp.arange(len(push))
    return values.at[cells].add(push, mode="drop", wrap_negative_indices=False, unique_indices=True)


def _halo_rows(grid: Grid) -> int:
    """How far the velocities reach beyond the medium. The pressure reaches twice as far, and one more."""
    return grid.order // 2 - 1
