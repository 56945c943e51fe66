"""Air that a user has changed: putting it on the grid, and checking that the hybrid solver can follow it."""

from typing import Any, cast

import jax.numpy as jnp
import numpy as np
from jax.core import Tracer
from jaxtyping import Array, Bool, Float

from lusjax.errors import SettingsError
from lusjax.physics.medium import Medium
from lusjax.physics.surfaces import air_and_release, passive_at_edges
from lusjax.simulation.anatomy.tile import POINTS_A_CELL
from lusjax.simulation.solvers.setup import Setup

RISE_WAVELENGTHS, SINK_WAVELENGTHS = 2 / 3, 2  # how far the lung's surface may be from the planned one
_REPLACED_AIR = 0.05  # changing any cell's `air` by this much drops the smooth surfaces altogether


def planned_medium(setup: Setup) -> Medium:
    """The anatomy as a user can change it. A 3-D lung's `air` is only what lies under its tile."""
    maps, tile = setup.staircase, setup.anatomy.tile
    if tile is None:
        return Medium(*maps[:-1], air_distance_m=setup.anatomy.air_distance_m)
    return Medium(*maps[:-1], air_distance_m=tile.distance_m())._replace(air=air_under_tile(setup))


def air_under_tile(setup: Setup) -> Float[np.ndarray, "z x"]:
    """The part of a 3-D lung's air that is the same in every plane."""
    return setup.staircase.air * _under_tile(setup)


def air_on_cells(medium: Medium, setup: Setup, first_row: int) -> tuple[Float[Any, "z x"], Any]:
    """The share of air in each cell, and its `release` from `first_row` down.

    The distance decides which cells are air, and fractional values of `air` are added to that. But if the
    user changed `air` and left the plan's distance, `air` decides.
    """
    air: Any = medium.air
    distance_m: Any = medium.air_distance_m
    if distance_m is None:
        return air, None
    library: Any = jnp if isinstance(distance_m, Tracer) or isinstance(air, Tracer) else np
    points = len(distance_m) // len(air)
    inside = (distance_m[points // 2 :: points, points // 2 :: points] <= 0).astype(air.dtype)
    release = air_and_release(distance_m[points * first_row :], points)[1]
    release = passive_at_edges(library.pad(release, ((first_row, 0), (0, 0))), cells=1)

    planned = setup.staircase.air
    is_planned = (inside == planned).all() & air.any()
    replaced = is_planned * library.minimum(abs(air - planned).max() / _REPLACED_AIR, 1)
    smooth = 1 - replaced**2 * (3 - 2 * replaced)
    return library.where(is_planned, air, inside + air - air.round()), smooth * release


def air_in_plane(medium: Medium, setup: Setup) -> Float[Any, "z x"]:
    """A 3-D lung's air in the scan's plane, which shades what lies under it."""
    tile, pleura_row = setup.anatomy.tile, setup.anatomy.pleura_row
    distance_m: Any = medium.air_distance_m
    assert tile is not None
    centres = slice(POINTS_A_CELL // 2, None, POINTS_A_CELL)
    inside = distance_m[centres, centres, centres][:, tile.shift[0]] <= 0
    rows = np.arange(len(setup.anatomy.labels))[:, None] - pleura_row + tile.gap
    columns = (np.arange(len(pleura_row)) - len(pleura_row) // 2 + tile.shift[1]) % tile.shape[2]
    return medium.air + inside[rows.clip(0, len(inside) - 1), columns] * ((rows >= 0) & (rows < len(inside)))


def surface_faults(
    medium: Medium, air: Float[Any, "z x"], setup: Setup, columns: range
) -> dict[str, Bool[Array, ""]]:
    """The faults that would make the hybrid solver's RF wrong, each with whether it is present."""
    wavelength_m, cell_m = setup.acquisition.wavelength_m, setup.grid.cell_m
    lit = np.unique(setup.inside(np.array(columns)))
    below = (np.arange(len(air))[:, None] - setup.anatomy.pleura_row[lit]) * cell_m / wavelength_m
    is_air, was_air, is_top = air[:, lit] > 0.5, setup.staircase.air[:, lit] > 0.5, below < SINK_WAVELENGTHS
    is_opaque = not setup.anatomy.settings.lets_sound_through  # or else the sheets go all the way down
    faults = {
        f"air lies over {1e3 * RISE_WAVELENGTHS * wavelength_m:.2f} mm above the plan's pleura": (
            is_air & (below < -RISE_WAVELENGTHS)
        ).any(),
        f"the air starts over {1e3 * SINK_WAVELENGTHS * wavelength_m:.2f} mm under the plan's pleura": (
            is_air.any() & ~(is_air & is_top).any() & (was_air & is_top).any() & is_opaque
        ),
    }
    if setup.dimensions == 3:
        distance_m: Any = medium.air_distance_m
        faults["air reaches the top of air_distance_m"] = (distance_m[: POINTS_A_CELL - 1] <= 0).any()
        faults["`air` is set within a 3-D lung's tile, where air_distance_m has it"] = (
            (cast(Any, medium.air) > _REPLACED_AIR) & ~_under_tile(setup)
        ).any()
    return faults


def refused(faults: dict[str, Any]) -> Any:
    """Raise an error for the first fault. Under tracing, give the factor that turns the RF to NaN instead."""
    factor: Any = 1.0
    for cause, fault in faults.items():
        if isinstance(fault, Tracer):
            factor *= jnp.where(fault, jnp.nan, 1)
        else:
            advice = (
                "the hybrid solver cannot follow that; plan the scan for this lung, or use the full solver"
            )
            SettingsError.unless(not fault, f"{cause}: {advice}")
    return factor


def _under_tile(setup: Setup) -> Bool[np.ndarray, "z x"]:
    tile, anatomy = setup.anatomy.tile, setup.anatomy
    assert tile is not None
    return np.arange(len(anatomy.labels))[:, None] >= anatomy.pleura_row + tile.shape[0] - tile.gap
