"""The full solver in 3-D: the wall is the same in every plane, and the lung is its tile, bent to it."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float
from scipy import fft

from lusjax.compiled import WIDE_VECTORS, traced
from lusjax.errors import SettingsError
from lusjax.physics import wave
from lusjax.physics.checks import BYTES_A_CELL
from lusjax.physics.medium import Maps
from lusjax.physics.surfaces import air_and_release
from lusjax.simulation.acquisition import Acquisition
from lusjax.simulation.anatomy.smooth_lung import FAR_M
from lusjax.simulation.anatomy.tile import POINTS_A_CELL
from lusjax.simulation.solvers.beams import Beams
from lusjax.simulation.solvers.compiling import tuned
from lusjax.simulation.solvers.full import FullEvent, FullSolver
from lusjax.simulation.solvers.setup import Drive, Setup, round_up
from lusjax.simulation.solvers.tiled.elevation import covered, lens_advance_s

_MARGIN_WAVELENGTHS = 2  # beyond each end of the elements
_solve = tuned(WIDE_VECTORS, "grid", "source", "receivers", "schedule")(wave.solve)


class FullSolver3D(FullSolver):
    """The lung is given as the distance to the air in its tile. Only small scans fit in memory."""

    @staticmethod
    def bytes_needed(beams: Beams, depth_m: float, ribbed: bool) -> tuple[float, float]:
        """Roughly, for what the events share, and for each event that is being solved."""
        shared, each = FullSolver.bytes_needed(beams, depth_m, ribbed)
        planes = _planes(beams.acquisition)
        return shared * (1 + planes), each * planes * BYTES_A_CELL[3] / BYTES_A_CELL[2]

    def __init__(self, setup: Setup, *, any_lung: bool = True) -> None:
        acquisition = setup.acquisition
        SettingsError.unless(
            acquisition.probe.radius_m is None, "in 3-D the full solver takes flat arrays; use the hybrid one"
        )
        planes, elevation = _planes(acquisition), acquisition.elevation
        self.y_cells = np.arange(planes) - planes // 2
        y_m = self.y_cells * acquisition.cell_m
        self.cover = covered(elevation, y_m, acquisition.cell_m).astype(np.float32)
        self.advances_s = lens_advance_s(elevation, y_m) * (self.cover > 0)
        self.lens_s = float(self.advances_s.max())
        super().__init__(setup)

    @property
    def gradient_bytes(self) -> float:
        return 1.3 * len(self.y_cells) * super().gradient_bytes

    def prepare(self, medium: Maps, drive: Drive, lung: Any = None) -> tuple[Any, FullEvent]:
        """What all events share, and what each has of its own, stacked."""
        shared, events = super().prepare(medium, drive)
        return (shared, self._air_and_release(lung)), events

    def _air_and_release(self, tile_m: Float[ArrayLike, "z y x"]) -> tuple[Array, Array]:
        anatomy, tile = self.setup.anatomy, self.setup.anatomy.tile
        assert tile is not None
        library: Any = jnp if traced(tile_m) else np
        within = np.arange(POINTS_A_CELL)
        y, x = (
            (POINTS_A_CELL * np.array(cells)[:, None] + within).ravel()
            for cells in (self.y_cells, self.columns)
        )
        y_m, x_m = ((points - POINTS_A_CELL // 2) * tile.cell_m / POINTS_A_CELL for points in (y, x))
        surface_m = (
            np.interp(x_m, anatomy.x_m, anatomy.surface_m) + np.tan(np.radians(tile.tilt_deg)) * y_m[:, None]
        )
        tops = POINTS_A_CELL * (surface_m / tile.cell_m - tile.gap)
        first = max(int(tops.min() // POINTS_A_CELL), 0)
        last = min(int(tops.max() // POINTS_A_CELL) + tile.shape[0] + 1, self.rows.stop)

        flat_m = library.pad(tile_m, ((1, 1), (0, 0), (0, 0)), constant_values=FAR_M)
        y, x = (
            (points + POINTS_A_CELL * shift) % size
            for points, shift, size in zip((y, x), tile.shift, flat_m.shape[1:], strict=True)
        )
        above, share = np.divmod(-tops, 1)
        above, share = above.astype(int), share.astype(np.float32)

        def bent_m(row: int) -> Any:
            upper_m, lower_m = (
                flat_m[np.clip(row + above + down, 0, len(flat_m) - 1), y[:, None], x] for down in (1, 2)
            )
            return upper_m + share * (lower_m - upper_m)

        rows = range(POINTS_A_CELL * first, POINTS_A_CELL * last)
        cells = air_and_release(library.stack([bent_m(row) for row in rows]), POINTS_A_CELL)
        margins = (first - self.rows.start, self.rows.stop - last), (0, 0), (0, 0)
        air, release = (jnp.pad(values, margins) for values in cells)
        return air, release

    def _record(self, shared: Any, event: FullEvent) -> Float[Array, "sample channel"]:
        in_plane, (air, release) = shared
        medium, signal, sensing = self.load(in_plane, event)
        air, release = (
            lax.dynamic_slice_in_dim(values, event.first, self.width, axis=2) for values in (air, release)
        )
        medium = jax.tree.map(lambda values: jnp.broadcast_to(values[:, None], air.shape), medium)
        medium = medium._replace(air=jnp.where(air, 1, medium.air), release=release)
        through_lens = partial(_advanced, steps=self.advances_s / self.grid.step_s, cover=self.cover)
        schedule: wave.Schedule = "checkpointed" if traced((medium, signal)) else "plain"
        velocity = _solve(
            medium,
            signal=through_lens(signal[:, None]),
            grid=self.grid,
            source=self.face,
            receivers=(self.face,),
            schedule=schedule,
        )
        return self._heard(through_lens(velocity[:, 0]).sum(axis=1) / self.cover.sum(), sensing, event)


def _planes(acquisition: Acquisition) -> int:
    height_m = acquisition.elevation.height_m + 2 * _MARGIN_WAVELENGTHS * acquisition.wavelength_m
    return round_up(height_m / acquisition.cell_m + 2 * acquisition.grid.layer_cells, 4)


def _advanced(
    signal: Float[Array, "step #y x"], steps: np.ndarray, cover: np.ndarray
) -> Float[Array, "step y x"]:
    size = fft.next_fast_len(len(signal) + int(steps.max()) + 8, real=True)
    turned = (cover * np.exp(2j * np.pi * fft.rfftfreq(size)[:, None] * steps)).astype(np.complex64)
    return jnp.fft.irfft(jnp.fft.rfft(signal, size, axis=0) * turned[..., None], size, axis=0)[: len(signal)]
