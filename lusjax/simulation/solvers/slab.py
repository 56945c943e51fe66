"""The hybrid solver's full-wave part: a slab of the lung, lit from a plane just above the pleura."""

from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float

from lusjax.physics.medium import Grid, Medium, Row
from lusjax.physics.wave import propagate
from lusjax.simulation.acquisition import LUNA_WINDOW_S, Acquisition, burst, ramp
from lusjax.simulation.solvers.lattice import Lattice
from lusjax.simulation.solvers.setup import ONE_CORE, Setup, round_up
from lusjax.simulation.solvers.spectra import Spectra

_LAYER_CELLS = 8
_PLANE_ROW = _LAYER_CELLS + 2
FADE_PERIODS = 1.5
_MIRROR_PERIODS = 20
_MIRROR_WAVELENGTHS = 3
_SHORT_SIZE, _LONG_SIZE = (16, 5), (20, 9)  # width and depth of lung, in wavelengths
_TAPER_BLOCKS = 4


def size_m(acquisition: Acquisition) -> tuple[float, float]:
    """The slab's width and its depth of lung. Sound diffuses in a foam, so a long record needs more."""
    duration_s = min(acquisition.record_s, acquisition.after_pleura_s or np.inf)
    usual = _SHORT_SIZE if duration_s <= 2 * LUNA_WINDOW_S else _LONG_SIZE
    given = acquisition.numerics.slab_width_wavelengths, acquisition.numerics.slab_depth_wavelengths
    width, depth = (size or default for size, default in zip(given, usual, strict=True))
    return min(width * acquisition.wavelength_m, acquisition.field_width_m), depth * acquisition.wavelength_m


class Slabs:
    """Where each event's slab lies. All have one shape.

    Attributes:
        blocks: The blocks of an event's field that its slab covers.
        taper: The share of each that the slab takes.
        planes: The screen from which each slab is lit.
        gap: The most rows between a plane and the pleura on its beam's axis.
    """

    def __init__(self, setup: Setup, lattice: Lattice) -> None:
        width_m, depth_m = size_m(setup.acquisition)
        across = np.arange(setup.cells(width_m, 2 * lattice.block) // lattice.block)
        self.blocks = (lattice.field_blocks - len(across)) // 2 + across
        inward = np.minimum(across, across[::-1]) + 1 - _LAYER_CELLS / lattice.block
        self.taper = ramp(inward / _TAPER_BLOCKS).astype(np.float32)
        self._columns = lattice.columns[lattice.firsts[:, None] + self.blocks].reshape(len(setup.axes), -1)
        self.planes = lattice.last_screen(setup.pleura_rows(self._columns).min(axis=1))
        self.gap = (setup.pleura_rows(setup.axes) - self.planes * lattice.thickness).max()
        rows = np.arange(round_up(_PLANE_ROW + self.gap + setup.cells(depth_m) + _LAYER_CELLS, 8))
        self._setup, self._rows = setup, self.planes[:, None] * lattice.thickness + rows - _PLANE_ROW

    def medium(self, event: int) -> Medium:
        """The tissue in an event's slab."""
        return self._setup.medium(self._rows[event, :, None], self._columns[event])


@partial(jax.jit, static_argnames="grid", compiler_options=ONE_CORE)
def _echoes(
    media: Medium, grid: Grid, incident: Float[Array, "slab step block"], spread: Float[Array, "block x"]
) -> Float[Array, "slab step block"]:
    def echo(medium: Medium, wave: Array) -> Array:
        signal = jnp.matmul(wave, spread, precision="highest")
        # A force's own pressure is odd about its plane, so the mean of the two sides holds the echo alone.
        sides = Row(_PLANE_ROW - 1), Row(_PLANE_ROW)
        traces = propagate(medium, grid, signal, Row(_PLANE_ROW, "velocity"), sides, "plain")
        return jnp.matmul(traces.mean(axis=1), spread.T, precision="highest")

    batch = len(incident) if len(incident) > 1 else None  # `vmap` would slow a single slab down
    return jax.lax.map(lambda pair: echo(*pair), (media, incident), batch_size=batch) * (
        spread.shape[0] / spread.shape[1]
    )


def echoes(
    setup: Setup, media: list[Medium], incident: Float[np.ndarray, "slab step block"]
) -> Float[np.ndarray, "slab step block"]:
    """The pressure that rises through each slab's plane, one step after `incident` sinks through it.

    Both are sampled once for each block of columns. The echo fades out at its end, so that it does not click.
    """
    grid = replace(setup.acquisition.grid, layer_cells=_LAYER_CELLS)
    steps, blocks = incident.shape[1:]
    width = np.shape(media[0].speed_m_s)[1]
    spread = np.sinc((np.arange(width) + 0.5) * blocks / width - 0.5 - np.arange(blocks)[:, None])
    stacked = jax.tree.map(lambda *maps: np.stack(maps), *(each._replace(b_over_a=None) for each in media))
    fade = ramp(np.arange(steps)[::-1] * grid.step_s * grid.frequency_hz / FADE_PERIODS).astype(np.float32)
    return np.asarray(_echoes(stacked, grid, incident, spread.astype(np.float32))) * fade[:, None]


def plane_wave_reflection(
    setup: Setup, spectra: Spectra, lattice: Lattice
) -> Complex[np.ndarray, "frequency block"]:
    """How each place on the flattened lung returns a plane wave, seen from the clearance above it."""
    grid, columns, clearance = setup.acquisition.grid, lattice.columns, lattice.clearance
    depth = setup.cells(_MIRROR_WAVELENGTHS * setup.acquisition.wavelength_m)
    rows = np.arange(-clearance - _PLANE_ROW, depth + _LAYER_CELLS)[:, None] + setup.pleura_rows(
        columns.ravel()
    )
    periods = np.arange(0, _MIRROR_PERIODS, grid.step_s * grid.frequency_hz)
    pulse = burst(periods - 0.5, 1.0).astype(np.float32)[:, None]
    (echo,) = echoes(setup, [setup.medium(rows, columns.ravel())], np.tile(pulse, (1, 1, len(columns))))
    return spectra.from_time(echo, grid.step_s, grid.step_s) / spectra.from_time(pulse, grid.step_s)
