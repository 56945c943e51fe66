"""The hybrid solver's full-wave part: a slab of the lung, lit from a plane just above the pleura.

A slab uses the cheapest scheme: second order, with one attenuation for all frequencies. Its errors in phase
and in amplitude both grow in proportion to time. So they are undone by sending each frequency in at a
slightly different, complex frequency, and reading the echo at that one.

Every slab is rescaled to one centre frequency (its *scale model*), so that all probes share compiled code.
"""

from functools import partial
from math import floor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Complex, Float, Integer

from lusjax.compiled import ONE_CORE
from lusjax.errors import SettingsError
from lusjax.physics.adjoint import echo_rows
from lusjax.physics.medium import Grid, Maps
from lusjax.physics.stencil import courant_limit
from lusjax.scan import SOUND_SPEED_M_S
from lusjax.simulation.acquisition import LUNA_WINDOW_S, Acquisition, burst, ramp
from lusjax.simulation.anatomy.tissues import Label
from lusjax.simulation.solvers.compiling import tuned
from lusjax.simulation.solvers.lattice import Lattice
from lusjax.simulation.solvers.setup import Setup, round_up
from lusjax.simulation.solvers.spectra import Spectra

FADE_PERIODS = 1.5
MIRROR_WAVELENGTHS = 3
_MIRROR_PERIODS = 20
_LAYER_CELLS = 8
_PLANE_ROW = _LAYER_CELLS + 2
_SHORT_SIZE, _LONG_SIZE = (16, 5), (20, 9)  # width and depth of lung, in wavelengths
_SPARSE_PERCENT, _SPARSE_SCALE = 5, 2.5  # between so few bubbles, sound diffuses much further
_TAPER_WAVELENGTHS = 8 / 3
_SHIELDING_SHARE = 1 / 4  # air as thick as this share of a slab's depth hides all that is under it
_LEAST_WAVELENGTHS = 2
_LONGEST_STEP = 0.6  # in cells at 1540 m/s
# The scheme's dispersion in space, relative to that along an axis. It is 0.5 along a diagonal, and larger
# round the corners of air. This value matches the full solver furthest into a foam's ringing.
_SPACE_ERROR = 1.1
_MODEL_HZ = 5.2e6


def is_short(acquisition: Acquisition) -> bool:
    """Whether the lung is heard for no more than twice LUNA's window."""
    return min(acquisition.record_s, acquisition.after_pleura_s or np.inf) <= 2 * LUNA_WINDOW_S


def size_m(acquisition: Acquisition) -> tuple[float, float]:
    """The slab's width and its depth of lung. Sound diffuses in a foam, so a long record needs more."""
    usual = _SHORT_SIZE if is_short(acquisition) else _LONG_SIZE
    given = acquisition.numerics.slab_width_wavelengths, acquisition.numerics.slab_depth_wavelengths
    width, depth = (size or default for size, default in zip(given, usual, strict=True))
    return min(width * acquisition.wavelength_m, acquisition.field_width_m), depth * acquisition.wavelength_m


class Slabs:
    """Where each event's slab lies. All have one `shape`, which takes in all the lung that an event lights.

    Attributes:
        offsets: The block of its event's field at which each slab starts.
        taper: The share of the field that a slab takes in each of its blocks.
        planes: The sheet from which each slab is lit, and `floors` the first that lies under it.
        gap: The most rows between a plane and the pleura that its event lights.
        rows: Of a strip across the lattice that holds every slab.
        corners: The row and column of each slab in that strip.
        grid: Of the scale model.
    """

    def __init__(self, setup: Setup, lattice: Lattice, *, any_lung: bool) -> None:
        (width_m, depth_m), block = size_m(setup.acquisition), lattice.block
        may_be_sparse = any_lung and setup.anatomy.settings.lets_sound_through
        if may_be_sparse or 0 < setup.anatomy.percent_aeration < _SPARSE_PERCENT:
            width_m, depth_m = _SPARSE_SCALE * width_m, _SPARSE_SCALE * depth_m
        lit_m = np.ptp(setup.lit, axis=1).max() * setup.grid.cell_m
        blocks = min(setup.cells(width_m + lit_m, 2 * block) // block, lattice.field_blocks)
        spare = lattice.field_blocks - blocks
        self.offsets = np.full(len(setup.axes), spare // 2)
        if not setup.beams.upright:
            middles = (setup.lit.mean(axis=1) - lattice.span.start) / block - lattice.firsts
            self.offsets = np.clip(np.rint(middles - blocks / 2), 0, spare).astype(int)
        across = np.arange(blocks)
        inward = (np.minimum(across, across[::-1]) + 1) * block - _LAYER_CELLS
        taper_cells = _TAPER_WAVELENGTHS * setup.acquisition.numerics.points_per_wavelength
        self.taper = ramp(inward / taper_cells).astype(np.float32)

        lefts = (lattice.firsts + self.offsets) * block
        columns = lattice.span.start + lefts[:, None] + np.arange(blocks * block)
        self.planes = lattice.last_sheet(setup.pleura_rows(columns).min(axis=1))
        plane_rows = self.planes * lattice.thickness
        lit_rows = setup.pleura_rows(np.clip(columns, setup.lit[:, :1], setup.lit[:, 1:]))
        self.gap = int((lit_rows.max(axis=1) - plane_rows).max())
        lung_rows = setup.cells(depth_m) if any_lung else _lung_rows(setup, columns, depth_m)
        height = round_up(_PLANE_ROW + self.gap + lung_rows + _LAYER_CELLS, 8)
        self.shape = height, blocks * block
        self.floors = self.planes + -((_PLANE_ROW + _LAYER_CELLS - height) // lattice.thickness)
        top = plane_rows.min() - _PLANE_ROW
        self.rows = range(top, top + round_up(np.ptp(plane_rows) + height, 32))
        self.corners = np.c_[plane_rows - plane_rows.min(), lefts].astype(np.int32)

        bone = setup.window(setup.anatomy.labels, self.rows, lattice.span) == Label.BONE
        ribbed = any(
            bone[row : row + height, left : left + blocks * block].any() for row, left in self.corners
        )
        self.grid = slab_grid(setup, bone=ribbed)


def _lung_rows(setup: Setup, columns: Integer[np.ndarray, "event x"], depth_m: float) -> int:
    """How much of its usual depth a slab needs: a well-aerated lung lets no sound so far in."""
    rows, wavelength = setup.cells(depth_m), setup.cells(setup.acquisition.wavelength_m)
    if setup.acquisition.numerics.slab_depth_wavelengths is not None:
        return rows
    span = columns.min() + np.arange(round_up(np.ptp(columns) + 1, wavelength))
    below = np.minimum(np.arange(rows)[:, None] + setup.pleura_rows(span), len(setup.anatomy.labels) - 1)
    air = setup.anatomy.air((below, setup.inside(span)[None])).reshape(rows, -1, wavelength)
    least_air = air.mean(axis=2).cumsum(axis=0).min(axis=1)
    return max(int(np.searchsorted(least_air, _SHIELDING_SHARE * rows)), _LEAST_WAVELENGTHS * wavelength)


def slab_grid(setup: Setup, *, bone: bool) -> Grid:
    """The scale model's grid, with or without a rib. The step is rounded, so that scans share code."""
    cell_m = SOUND_SPEED_M_S / _MODEL_HZ / setup.acquisition.numerics.points_per_wavelength
    courant = min(floor(20 * setup.stable_courant(order=2, bone=bone)) / 20, _LONGEST_STEP)
    step_s = courant * cell_m / SOUND_SPEED_M_S
    return Grid(cell_m, step_s, _MODEL_HZ, order=2, relaxations=0, layer_cells=_LAYER_CELLS)


def model_scale(setup: Setup) -> float:
    """The ratio of the scale model's lengths and times to the true ones."""
    return setup.grid.frequency_hz / _MODEL_HZ


def model_medium(medium: Maps, scale: float) -> Maps:
    """The scale model's medium, which attenuates as much in a wavelength as `medium` does."""
    attenuation: Any = medium.attenuation_db_cm_mhz
    return medium._replace(attenuation_db_cm_mhz=attenuation * scale ** (medium.exponent - 1))


def check_speed(fastest_m_s: float, grid: Grid) -> None:
    """Refuse a speed at which a slab on this grid would be unstable."""
    limit_m_s = courant_limit(grid.order, grid.courant) * grid.cell_m / grid.step_s
    SettingsError.unless(
        fastest_m_s <= limit_m_s,
        f"speed_m_s is {fastest_m_s:.0f} near the pleura, where the hybrid solver's step is unstable over "
        f"{limit_m_s:.0f}: give that speed in the anatomy's tissues, or use the full solver",
    )


@tuned(ONE_CORE, "shape")
def cut(strip: Maps, corner: Integer[Array, " 2"], *, shape: tuple[int, int]) -> Maps:
    """One slab of the strip."""
    return jax.tree.map(lambda values: lax.dynamic_slice(values, tuple(corner), shape), strip)


def answer(
    slab: Maps,
    spectra: Spectra,
    incident: Complex[Array, "frequency block"],
    start_s: Float[Array, ""],
    *,
    grid: Grid,
    steps: int,
) -> Complex[Array, "frequency block"]:
    """The echo that rises through a slab's plane when `incident` goes down, for `steps` from `start_s`.

    The slab, the spectra and the time are the scale model's.
    """
    drift, signal = _going_in(slab, spectra, incident, start_s, grid=grid, steps=steps)
    # The band ends under twice its centre, so a product of two waves does not alias at this stride.
    every = floor(1 / (4 * grid.frequency_hz * grid.step_s) + 1e-6)
    echo = _echo(slab, signal, grid=grid, every=every)
    return _coming_out(spectra, echo, start_s, drift, grid=grid)


class Mirror:
    """The flattened lung's response to a plane wave, which every round trip after the first uses."""

    def __init__(self, setup: Setup, lattice: Lattice) -> None:
        depth = setup.cells(MIRROR_WAVELENGTHS * setup.acquisition.wavelength_m)
        columns, self.blocks = np.array(lattice.span), len(lattice.columns)
        rows = np.arange(-lattice.clearance - _PLANE_ROW, depth + _LAYER_CELLS)[:, None]
        rows = np.clip(rows + setup.pleura_rows(columns), 0, len(setup.anatomy.labels) - 1)
        self.cells = rows * len(setup.anatomy.pleura_row) + setup.inside(columns)
        self.grid = slab_grid(setup, bone=(setup.anatomy.labels.take(self.cells) == Label.BONE).any())
        self.scale = model_scale(setup)

    def reflection(self, medium: Maps, spectra: Spectra) -> Complex[Array, "frequency block"]:
        """How each place returns a plane wave."""
        flat = model_medium(jax.tree.map(lambda values: values.ravel()[self.cells], medium), self.scale)
        if flat.release is not None:  # flattening shears the cells from those that a negative κ needs
            flat = flat._replace(release=flat.release.clip(0))
        periods = np.arange(0, _MIRROR_PERIODS, self.grid.step_s * self.grid.frequency_hz)
        pulse = jnp.asarray(burst(periods - 0.5, 1.0)[:, None], "float32")
        echo = _echo(flat, jnp.tile(pulse, (1, self.blocks)), grid=self.grid, every=2)
        return _over_pulse(flat, spectra.slowed(self.scale), echo, pulse, grid=self.grid)


def _drift(slab: Maps, spectra: Spectra, grid: Grid) -> Complex[Array, " frequency"]:
    """The shift of each complex frequency, in 1/s, that makes the slab respond as true tissue would."""
    lung = jax.tree.map(lambda values: values[len(values) // 2 :], slab)
    weights = 1.01 - lung.air
    nepers_s = grid.relaxation.nepers_m(lung.attenuation_db_cm_mhz, lung.exponent) * lung.speed_m_s
    nepers_s, exponent = (jnp.average(values, weights=weights) for values in (nepers_s, lung.exponent))
    return nepers_s * (power_law(spectra, grid, exponent) - 1) + 2j * np.pi * spectra.real_hz * _slowing(
        spectra, grid
    )


def power_law(spectra: Spectra, grid: Grid, exponent: Array) -> Complex[Array, " frequency"]:
    """Each frequency's attenuation over the centre frequency's, with the dispersion that goes with it."""
    ratio = spectra.real_hz / grid.frequency_hz
    return ratio**exponent - 2j / np.pi * ratio * jnp.log(ratio)


def _slowing(spectra: Spectra, grid: Grid) -> Float[Array, " frequency"]:
    """The relative error of the grid's speed of sound."""
    radians_a_cell = 2 * np.pi * spectra.real_hz * grid.cell_m / grid.speed_m_s
    return jnp.asarray(radians_a_cell**2 / 24 * (grid.courant**2 - _SPACE_ERROR))


@tuned(ONE_CORE, "grid", "steps")
def _going_in(
    slab: Maps, spectra: Spectra, incident: Array, start_s: Array, *, grid: Grid, steps: int
) -> tuple[Complex[Array, " frequency"], Float[Array, "step block"]]:
    drift = _drift(slab, spectra, grid)
    crowding = 1 + 3 * _slowing(spectra, grid)[:, None]  # the shifted frequencies lie closer together
    return drift, spectra.to_time(incident * crowding, grid.step_s, steps, start_s, drift)


@tuned(ONE_CORE, "grid")
def _coming_out(spectra: Spectra, echo: Array, start_s: Array, drift: Array, *, grid: Grid) -> Array:
    return _a_step_late(spectra, echo, start_s, drift, grid)


@tuned(ONE_CORE, "grid")
def _over_pulse(slab: Maps, spectra: Spectra, echo: Array, pulse: Array, *, grid: Grid) -> Array:
    drift = _drift(slab, spectra, grid)
    return _a_step_late(spectra, echo, 0.0, drift, grid) / spectra.from_time(pulse, grid.step_s, 0.0, drift)


def _a_step_late(spectra: Spectra, echo: Array, start_s: Array | float, drift: Array, grid: Grid) -> Array:
    """The spectrum of an echo: each pressure is read one step after the force that it is listed with."""
    return spectra.from_time(jnp.pad(echo, ((1, 0), (0, 0))), grid.step_s, start_s, drift)


@tuned(ONE_CORE, "grid", "every")
def _echo(slab: Maps, signal: Float[Array, "step block"], *, grid: Grid, every: int) -> Array:
    """The slab's echo, for each block of columns. It fades out at its end, to avoid spectral leakage."""
    (steps, blocks), width = signal.shape, jnp.shape(slab.speed_m_s)[1]
    places = (jnp.arange(width, dtype="float32") + 0.5) * blocks / width - 0.5
    spread = jnp.sinc(places[None] - jnp.arange(blocks, dtype="float32")[:, None])
    product = partial(jnp.matmul, precision="highest")
    echo = product(echo_rows(slab, grid, product(signal, spread), _PLANE_ROW, every), spread.T)
    fade = ramp(np.arange(steps)[::-1] * grid.step_s * grid.frequency_hz / FADE_PERIODS)
    return echo * (fade * blocks / width).astype(np.float32)[:, None]
