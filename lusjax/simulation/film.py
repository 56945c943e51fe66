"""One event's pressure field as it travels, by the full solver."""

from functools import partial
from math import ceil
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from lusjax.compiled import WIDE_VECTORS
from lusjax.physics import wave
from lusjax.physics.medium import Maps
from lusjax.simulation.solvers.full import FullSolver
from lusjax.simulation.solvers.setup import Setup

_PIXELS = 600  # along the longer side, if that leaves ...
_PIXELS_A_WAVELENGTH = 3  # ... at least so many to draw a wave with


class Film(NamedTuple):
    """The field without its absorbing sides, from just inside the probe down, on pixels of `pixel_m`."""

    pressure_pa: Float[np.ndarray, "frame z x"]
    time_s: Float[np.ndarray, " frame"]
    medium: Maps
    pixel_m: float


def film(setup: Setup, event: int) -> Film:
    """Run one event, and keep its field about every two thirds of a period."""
    solver, grid = FullSolver(setup), setup.grid
    shared, events = solver.prepare(setup.maps, setup.drive)
    chosen = jax.tree.map(lambda values: values[event], events)
    medium, signal, _ = solver.load(shared, chosen)
    coarsest = int(setup.acquisition.numerics.points_per_wavelength // _PIXELS_A_WAVELENGTH)
    stride = min(ceil(max(np.shape(medium.speed_m_s)) / _PIXELS), coarsest)
    run = partial(wave.snapshots, grid=grid, source=solver.face, stride=stride)
    frames = np.asarray(jax.jit(run, compiler_options=WIDE_VECTORS)(medium, signal=signal, bend=chosen.bend))
    layer = ceil(grid.layer_cells / stride)
    inside = slice(layer // 2, -layer), slice(layer, -layer)
    return Film(
        pressure_pa=frames[:, inside[0], inside[1]],
        time_s=solver.time_s[0] + np.arange(1, len(frames) + 1) * wave.SNAPSHOT_STEPS * grid.step_s,
        medium=jax.tree.map(lambda values: np.asarray(values)[::stride, ::stride][inside], medium),
        pixel_m=stride * grid.cell_m,
    )
