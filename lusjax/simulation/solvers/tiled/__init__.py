"""The hybrid solver in 3-D: a 2-D wall, and the answer of a tile of lung, summed over the elevation beam.

    face --sheets--> plane over the pleura --plane waves--> surface --answer--> surface --> ... --> face

The tile is flat and knows nothing of the probe or the wall, so it is solved once for all of them.
"""

from functools import partial
from math import ceil
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Complex, Float

from lusjax.compiled import ONE_CORE
from lusjax.physics.medium import Grid, Maps
from lusjax.physics.one_way import Handover
from lusjax.scan import SOUND_SPEED_M_S
from lusjax.simulation.acquisition import Acquisition
from lusjax.simulation.anatomy.tile import HEIGHT_WAVELENGTHS, POINTS_A_CELL, SPAN_WAVELENGTHS, Tile
from lusjax.simulation.solvers import hybrid, slab
from lusjax.simulation.solvers.beams import Beams
from lusjax.simulation.solvers.compiling import Recorder, tuned
from lusjax.simulation.solvers.hybrid import Event, HybridSolver, Shared
from lusjax.simulation.solvers.lattice import spacings
from lusjax.simulation.solvers.setup import Drive, Setup, round_up
from lusjax.simulation.solvers.sheets import Gains
from lusjax.simulation.solvers.spectra import Spectra
from lusjax.simulation.solvers.tiled.answer import BINS, CHUNK_PERIODS, COURANT, Answer, Runs
from lusjax.simulation.solvers.tiled.elevation import ElevationBeam

_SHORT_PERIODS, _LONG_PERIODS = 64, 256  # how long the lung's ringing is followed
_SPACE_ERROR = 1.0  # as in `slab`
_BYTES_A_POINT = 12  # of the tile's distance, while it is drawn


class _Lung(NamedTuple):
    """What the events share of the lung, for each band of frequencies.

    Attributes:
        returned: What each place returns of a wave at each of its neighbours.
        late_s: How much later than through the mean medium a wave reaches the tile, from each sheet.
    """

    returned: Complex[Array, "band frequency place neighbour"]
    kz: Complex[Any, "band frequency kx"]
    radians_s: Complex[Any, "band frequency"]
    kx: Float[Any, " kx"]
    passed: Float[Any, " kx"]
    late_s: Float[Array, "sheet block"]


class _Spot(NamedTuple):
    """The tile's places that an event lights, measured from its field's first block and its plane."""

    places: Any
    blocks: Any
    x_m: Any
    down_m: Any
    taper: Any


def runs_for(beams: Beams) -> Runs:
    """The runs of a tile: as many as the steepest of these beams needs, and as long as the record."""
    acquisition = beams.acquisition
    count = round_up(SPAN_WAVELENGTHS / spacings(beams, ribbed=False)[0], 8)
    periods = _SHORT_PERIODS if slab.is_short(acquisition) else _LONG_PERIODS
    return Runs(
        count, periods // CHUNK_PERIODS, round(SPAN_WAVELENGTHS * acquisition.numerics.points_per_wavelength)
    )


class TiledSolver(HybridSolver):
    """The hybrid solver with a 3-D lung, which is given as an `Answer` from `answer.solve` for its `runs`."""

    @staticmethod
    def bytes_needed(beams: Beams, depth_m: float, ribbed: bool) -> tuple[float, float]:
        """Roughly, for what the events share, and for each event that is being solved."""
        acquisition: Acquisition = beams.acquisition
        runs, spans = (
            runs_for(beams),
            ceil(beams.scanned_width_m / acquisition.wavelength_m / SPAN_WAVELENGTHS),
        )
        tile_m3 = (slab.size_m(acquisition)[1] + acquisition.wavelength_m) * acquisition.wavelength_m**2
        cells = tile_m3 * HEIGHT_WAVELENGTHS * SPAN_WAVELENGTHS * spans / acquisition.cell_m**3
        answer = 8 * runs.lines**2 * spans * BINS * runs.chunks * runs.samples
        shared, each = HybridSolver.bytes_needed(beams, depth_m, ribbed)
        return shared + _BYTES_A_POINT * POINTS_A_CELL**3 * cells + answer, each

    def __init__(self, setup: Setup, *, any_lung: bool = False) -> None:
        super().__init__(setup, any_lung=any_lung)
        assert setup.anatomy.tile is not None
        self.tile: Tile = setup.anatomy.tile
        self.runs, lattice, cell_m = runs_for(setup.beams), self.lattice, setup.grid.cell_m
        self._place_cells = self.runs.span / self.runs.lines
        self._sheet_m = lattice.thickness * cell_m

        slab_cells = len(self.slabs.taper) * lattice.block
        lefts = lattice.span.start + self.slabs.corners[:, 1:]
        places = self._places(lefts) + np.arange(ceil(slab_cells / self._place_cells))
        columns = places * self._place_cells - self.tile.shift[1]
        in_slab = (columns - lefts + 0.5) / lattice.block - 0.5
        self._spots = _Spot(
            places=places % (self.tile.spans * self.runs.lines),
            blocks=((columns - lattice.span.start) // lattice.block)
            .astype(int)
            .clip(0, len(lattice.columns) - 1),
            x_m=(columns - lattice.columns[lattice.firsts].mean(axis=1)[:, None]) * cell_m,
            down_m=self._top_m(columns) - self.slabs.planes[:, None] * self._sheet_m,
            taper=np.interp(in_slab, np.arange(len(self.slabs.taper)), self.slabs.taper, 0, 0),
        )
        self._weights, self._gains, self._level = self._across_the_plane()

    @property
    def gradient_bytes(self) -> float:
        """As in 2-D, plus a run's fields at each sample of a chunk."""
        return super().gradient_bytes + 24 * self.runs.samples * float(np.prod(self.tile.shape))

    @property
    def record(self) -> Recorder:
        return Recorder(_record, (self.round_trips,))

    def check_speeds(self, speed_m_s: Float[np.ndarray, "z x"]) -> None:
        """Nothing to check: the tile is solved without the tissue's speed."""

    def prepare(self, medium: Maps, drive: Drive, lung: Answer | None = None) -> tuple[Any, Any]:
        """What all events share, and what each has of its own, stacked."""
        setup, lattice, wall, spectra = self.setup, self.lattice, self.wall, self.spectra
        medium, middles = medium._replace(b_over_a=None), lattice.columns.mean(axis=1)
        top_rows = self._top_m(middles) / setup.grid.cell_m + self.tile.gap
        under = np.minimum(top_rows.astype(int) + self.tile.gap, len(setup.anatomy.labels) - 1)
        tissue = jax.tree.map(lambda values: values[under, setup.inside(middles.astype(int))], medium)
        returned = _returned(
            lung, tissue, spectra, self._weights, self.scale, grid=self.slabs.grid, runs=self.runs
        )
        speeds = setup.window(medium.speed_m_s, range(wall.count * lattice.thickness), lattice.span)
        late_s = _late_s(
            speeds,
            top_rows.astype(np.float32),
            tissue.speed_m_s,
            (wall.speed_m_s, setup.grid.cell_m, self.tile.gap),
            sheets=wall.count,
        )
        down_m = self._top_m(middles) - wall.lung_sheets * self._sheet_m
        radians_s = (2 * np.pi * spectra.complex_hz).astype(np.complex64)
        mirror = _mirror(
            returned,
            self._places(middles + self._place_cells / 2) % returned.shape[1],
            np.exp(-2j * wall.wavenumbers * down_m).astype(np.complex64),
            radians_s,
            late_s,
            wall.lung_sheets,
        )
        shared, events = self.shared(medium, drive, mirror, self._gains)
        shared = shared._replace(pulse=shared.pulse * self._level[:, None])
        in_band = np.abs(lattice.kx) * self._place_cells * setup.grid.cell_m <= np.pi * (1 + 1e-6)
        returned, kz, radians_s = map(spectra.in_bands, (returned, wall.kz.astype(np.complex64), radians_s))
        passed = (in_band * self._place_cells / lattice.block).astype(np.float32)
        tile = _Lung(returned, kz, radians_s, lattice.kx.astype(np.float32), passed, late_s)
        spots = jax.tree.map(lambda values: values.astype(values.dtype.kind + "4"), self._spots)
        return (shared, jax.tree.map(jnp.asarray, tile), wall.lung_sheets), (events, spots)

    def _places(self, columns: np.ndarray) -> np.ndarray:
        return np.floor((columns + self.tile.shift[1]) / self._place_cells).astype(int)

    def _top_m(self, columns: np.ndarray) -> np.ndarray:
        """The depth of the plane from which the tile was lit."""
        anatomy = self.setup.anatomy
        surface_m = np.interp(columns * anatomy.cell_m, anatomy.x_m, anatomy.surface_m)
        return surface_m - self.tile.gap * anatomy.cell_m

    def _across_the_plane(self) -> tuple[np.ndarray, Gains, np.ndarray]:
        """The elevation beam's weights and gains, relative to a level mirror at the pleura; and its echo."""
        setup, tile, count = self.setup, self.tile, self.wall.count
        lung = round(setup.central_depth_m / self._sheet_m)
        beam = ElevationBeam(
            setup.acquisition.elevation,
            self.spectra.complex_hz,
            bins=BINS,
            bin_m=tile.shape[1] * tile.cell_m / BINS,
            centre_m=tile.shift[0] * tile.cell_m,
            longest_m=2 * max(2 * lung, count) * self._sheet_m,
        )
        gains = beam.mirror_gains(self._sheet_m, max(2 * lung + 1, count))
        level, sheets = gains[lung], np.arange(count)
        from_above, from_below = gains[sheets] / level, gains[lung + np.abs(lung - sheets)] / level
        weights = beam.weights(setup.central_depth_m, tile.tilt_deg) / level[:, None]
        return weights, Gains(from_above.T, from_below.T, gains[2 * lung] / level), level


@tuned(ONE_CORE, "grid", "runs")
def _returned(
    answer: Answer, tissue: Maps, spectra: Spectra, weights: Any, scale: float, *, grid: Grid, runs: Runs
) -> Complex[Array, "frequency place neighbour"]:
    """The answer in this `tissue`, summed over the beam. Times are the scale model's, as in `slab`."""
    spectra, model = spectra.slowed(scale), slab.model_medium(tissue, scale)
    speed_m_s, exponent = model.speed_m_s.mean(), model.exponent.mean()
    nepers_s = grid.relaxation.nepers_m(model.attenuation_db_cm_mhz, model.exponent).mean() * speed_m_s
    slowing = (
        (2 * np.pi * spectra.real_hz * grid.cell_m / SOUND_SPEED_M_S) ** 2 / 24 * (COURANT**2 - _SPACE_ERROR)
    )
    drift = nepers_s * slab.power_law(spectra, grid, exponent) + 2j * np.pi * spectra.real_hz * slowing
    spectrum = partial(spectra.from_time, step_s=runs.every * COURANT * grid.cell_m / speed_m_s, drift=drift)
    _, samples, _, places = answer.shape
    weights /= spectrum(runs.pulse(np.arange(samples, dtype=np.float32) * runs.every)[:, None])

    def of_run(echo: Array) -> Complex[Array, "frequency place"]:
        return (spectrum(echo.reshape(samples, -1)).reshape(-1, BINS, places) * weights[..., None]).sum(
            axis=1
        )

    place = np.arange(places)[:, None]
    lit_from = (place + np.arange(runs.lines) - runs.lines // 2) % runs.lines
    return lax.map(of_run, answer).swapaxes(0, 1)[:, lit_from, place]


@tuned(ONE_CORE, "sheets")
def _late_s(
    speeds: Array, surface_rows: Array, lung_m_s: Array, sizes: tuple[float, ...], *, sheets: int
) -> Array:
    wall_m_s, cell_m, gap = sizes
    slowness = (1 / speeds).reshape(len(speeds), len(surface_rows), -1).mean(axis=2) - 1 / wall_m_s
    over = jnp.clip(surface_rows[None] - jnp.arange(len(speeds))[:, None], 0, 1)
    layers = (over * slowness).reshape(sheets, -1, len(surface_rows)).sum(axis=1)
    return cell_m * (lax.cumsum(layers, reverse=True) + gap * (1 / wall_m_s - 1 / lung_m_s.mean()))


@tuned(ONE_CORE)
def _mirror(
    returned: Array, places: Array, way: Array, radians_s: Array, late_s: Array, sheets: Any
) -> Array:
    """How each block returns a plane wave, to the last sheet over it."""
    late_s = late_s[sheets, jnp.arange(len(sheets))]
    return returned.sum(axis=2)[:, places] * way * jnp.exp(-2j * radians_s[:, None] * late_s[None])


def _record(prepared: tuple[Shared, _Lung, Array], own: tuple[Event, _Spot], round_trips: int) -> Array:
    (shared, lung, lung_sheets), (event, spot) = prepared, own
    arriving, _ = hybrid.send(shared, event)
    handover = _echo(lung, lung_sheets, arriving, event, spot, shared.taper)
    return hybrid.listen(shared, event, arriving, handover, round_trips=round_trips)


@tuned(ONE_CORE)
def _echo(
    lung: _Lung, lung_sheets: Array, arriving: Array, event: Event, spot: _Spot, taper: Array
) -> Handover:
    """Down from the event's plane to each place by plane waves, through the answer, and back up."""
    _, sheets, _, width = arriving.shape
    count, neighbours = len(spot.places), lung.returned.shape[3]
    sideways = jnp.exp(1j * spot.x_m[:, None] * lung.kx[None])
    near = np.arange(count)[:, None] + np.arange(neighbours)

    def band(given: tuple[Array, Array, Array, Array]) -> Array:
        field, returned, kz, radians_s = given
        down = lax.optimization_barrier(jnp.exp(-1j * kz[:, None] * spot.down_m[None, :, None]))
        late = jnp.exp(-1j * radians_s[:, None] * lung.late_s[event.plane, spot.blocks][None])
        lit = (jnp.fft.fft(field)[:, None] * down * sideways[None]).mean(axis=2) * late * spot.taper[None]
        lit = jnp.pad(lit, ((0, 0), (neighbours // 2, neighbours // 2)))
        echo = (returned[:, spot.places] * lit[:, near]).sum(axis=2) * late
        return jnp.fft.ifft((echo[..., None] * down * sideways.conj()[None]).sum(axis=1) * lung.passed[None])

    echo = lax.map(band, (arriving[:, event.plane], lung.returned, lung.kz, lung.radians_s))
    at_lung = jnp.arange(sheets)[:, None] == lax.dynamic_slice_in_dim(lung_sheets, event.first, width)[None]
    taken = lax.dynamic_update_slice_in_dim(jnp.zeros(width, taper.dtype), taper, event.offset, 0)
    return Handover(event.plane, echo, at_lung * taken[None])
