"""What the full-wave solver is given: a medium, its grid, and rows to drive and record."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Shaped

from lusjax.physics.attenuation import Relaxation
from lusjax.physics.surfaces import air_and_release

# Chosen so that a cell with some share of air reflects about that share.
_FIRST_LOSS, _FURTHER_LOSS = 0.2, 0.9


class _Fields(NamedTuple):
    speed_m_s: Float[ArrayLike, "*cell"]
    density_kg_m3: Float[ArrayLike, "*cell"]
    air: Shaped[ArrayLike, "*cell"] | None = None
    attenuation_db_cm_mhz: Float[ArrayLike, "*cell"] | None = None
    exponent: Float[ArrayLike, "..."] = 1.0
    b_over_a: Float[ArrayLike, "*cell"] | None = None
    air_distance_m: Float[ArrayLike, "*point"] | None = None


class Medium(_Fields):
    """A map of each property, as [z, x] or [z, y, x]. Without attenuation or B/A, a run is quicker.

    Attributes:
        air: The share of air in each cell: 0 (or False) is tissue, and 1 (or True) holds no pressure. A cell
            in between loses part of its pressure at every step. Such values let a gradient move smoothly from
            tissue to air. They do not model a foam that is finer than the grid.
        air_distance_m: The distance to the nearest air surface, negative in air, for surfaces that lie
            between cells. It may have 3, 5 or more points along each cell, for finer detail. Setting `air` by
            `_replace` drops this, and the reverse.
    """

    __slots__ = ()

    def _replace(self, /, **changes: Any) -> Self:
        """A copy with other maps. A new `air` drops `air_distance_m`, and the reverse, but for a 3-D tile."""
        if np.ndim(self.air_distance_m) == np.ndim(self.speed_m_s):  # type: ignore[arg-type]
            for new, old in (("air", "air_distance_m"), ("air_distance_m", "air")):
                if changes.get(new) is not None:
                    changes = {old: None} | changes
        return super()._replace(**changes)


class Maps(NamedTuple):
    """A medium as the solvers step it, with one value a cell. `release` is explained in `surfaces`."""

    speed_m_s: Any
    density_kg_m3: Any
    air: Any
    attenuation_db_cm_mhz: Any
    exponent: Any
    b_over_a: Any
    release: Any


def on_cells(medium: Medium) -> Maps:
    """Put a medium's surfaces on its cells. A cell is air if either `air` or the distance says so."""
    if medium.air_distance_m is None:
        return Maps(*medium)
    distance_m = jnp.asarray(medium.air_distance_m)
    inside, release = air_and_release(distance_m, len(distance_m) // np.shape(medium.speed_m_s)[0])
    air = inside if medium.air is None else jnp.where(inside, 1.0, medium.air)
    return Maps(*medium)._replace(air=air, release=release)


def kept_by_air(air: Float[Array, "*cell"], courant: float) -> Float[Array, "*cell"]:
    """The share of a wave's amplitude that is left after `courant` cells with this share of air."""
    return (1 - air) / (1 - air + courant * air * (_FIRST_LOSS + _FURTHER_LOSS * air))


def as_floats(medium: Maps, signal: ArrayLike) -> tuple[Maps, Array]:
    """Both in one floating type, whether they came as integers, Booleans or floats."""
    given = jax.tree.map(jnp.asarray, (medium, signal))
    kinds = (values for values in jax.tree.leaves(given) if jnp.issubdtype(values.dtype, jnp.floating))
    dtype = jnp.result_type(*kinds, jnp.float32)
    return jax.tree.map(lambda values: values.astype(dtype), given)


@dataclass(frozen=True)
class Grid:
    """How a medium is discretised.

    Attributes:
        frequency_hz: The frequency at which the medium's speeds hold, and around which attenuation is fitted.
        speed_m_s: The speed at which a step is of fourth order in time.
        relaxations: How many relaxation mechanisms approximate the power law of attenuation. With 0, every
            frequency is attenuated as `frequency_hz` is.
        layer_cells: How many of the medium's outermost cells absorb, on each side.
    """

    cell_m: float
    step_s: float
    frequency_hz: float
    speed_m_s: float = 1540.0
    order: int = 4
    relaxations: int = 2
    layer_cells: int = 16

    @property
    def courant(self) -> float:
        return self.speed_m_s * self.step_s / self.cell_m

    @property
    def relaxation(self) -> Relaxation:
        return Relaxation(self.relaxations, self.frequency_hz, self.step_s)


class Row(NamedTuple):
    """A row of the grid, or a plane in 3-D: its cells' pressure, or the downward velocity on their tops."""

    row: int
    field: Literal["pressure", "velocity"] = "pressure"
