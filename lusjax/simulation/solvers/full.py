"""The full solver: each event is one full-wave run through the probe's face, the wall and the lung."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Integer
from scipy import fft

from lusjax.compiled import ONE_CORE, WIDE_VECTORS, traced
from lusjax.physics import wave
from lusjax.physics.medium import Grid, Maps, Row
from lusjax.physics.scheme import Bend
from lusjax.scan import SOUND_SPEED_M_S
from lusjax.simulation.acquisition import Acquisition
from lusjax.simulation.solvers.beams import Beams
from lusjax.simulation.solvers.compiling import Recorder, tuned
from lusjax.simulation.solvers.setup import GEL_M_S, Drive, Setup

_PAPER_DEPTH_M = 0.045
_LEAST_LUNG_M = 0.015
_FASTEST_M_S = 1.07 * SOUND_SPEED_M_S
_LEAD_CYCLES = 0.5  # the pulse's soft start comes before time 0
_STATE_BYTES = 32  # of a cell: its pressure and outflow, two velocities, two strains and two relaxations


class FullEvent(NamedTuple):
    """One event's channels, and its field, which starts at the column `first`. Lengths are in cells.

    Attributes:
        delays: In steps, from the run's start to that of the sampled pulse.
        places, widths: Of the elements, along x.
        bend: Of a convex face.
    """

    delays: Any
    weights: Any
    places: Any
    widths: Any
    gain: Any
    first: Any
    bend: Any


class Loaded(NamedTuple):
    """One event, ready to run.

    Attributes:
        sensing: The pressure that each channel reads from a unit of the face's velocity in each column.
    """

    medium: Maps
    signal: Float[Array, "step x"]
    sensing: Float[Array, "x channel"]


class FullSolver:
    """Solves each event by the full wave equation, with the probe's face in the grid.

    A flat face is the top of row 0, under a half-space of the skin's speed and a higher density. A convex
    face is a staircase above that row, over a wedge of gel that has the skin's impedance. An element pushes
    on the face and senses its velocity, so it is as directive on receive as on transmit.
    """

    events_at_once = 1  # one event fills any accelerator
    lens_s = 0.0  # how much sooner than its middle an element's ends send

    @staticmethod
    def depth_m(acquisition: Acquisition, pleura_depth_m: float, airless_m: float = 0.0) -> float:
        """How deep an anatomy this solver reads: the paper's depth, or as far as the record can hear."""
        reach_m = acquisition.record_s * _FASTEST_M_S / 2
        if acquisition.after_pleura_s is not None:
            reach_m = min(reach_m, pleura_depth_m + acquisition.after_pleura_s * _FASTEST_M_S / 2)
        return min(reach_m, max(_PAPER_DEPTH_M, pleura_depth_m + max(_LEAST_LUNG_M, airless_m)))

    @staticmethod
    def bytes_needed(beams: Beams, depth_m: float, ribbed: bool) -> tuple[float, float]:
        """Roughly, for what the events share, and for each event that is being solved."""
        acquisition = beams.acquisition
        rows, steps = depth_m / acquisition.cell_m, acquisition.record_s / acquisition.grid.step_s
        columns = beams.fields_m(depth_m)[1] / acquisition.cell_m
        shared = 24 * rows * beams.domain_width_m(depth_m) / acquisition.cell_m
        return shared, columns * (160 * rows + 16 * steps)

    def __init__(self, setup: Setup, *, any_lung: bool = True) -> None:
        self.setup, self.grid, acquisition = setup, setup.grid, setup.acquisition
        layer, cell_m = self.grid.layer_cells, self.grid.cell_m
        middles_m, width_m = setup.fields_m
        reach_m = acquisition.channels * acquisition.probe.pitch_m + acquisition.record_s * _FASTEST_M_S
        self.width = setup.cells(width_m, 8)
        if setup.beams.upright:
            self.width = min(self.width, setup.cells(reach_m, 8) + 2 * layer)
        self.lefts = setup.columns(middles_m) - self.width // 2
        self.columns = range(self.lefts.min(), self.lefts.max() + self.width)
        self.bends = self._bends()

        lung_m, airless_m = setup.pleura_rows(setup.lit).max() * cell_m, setup.clear_rows.max() * cell_m
        depth = min(setup.cells(self.depth_m(acquisition, lung_m, airless_m)), len(setup.anatomy.labels))
        self.face = Row(layer + 2 - (0 if self.bends is None else int(self.bends.min())), "velocity")
        self.rows = range(-self.face.row, depth + layer)
        lead_s = _LEAD_CYCLES * acquisition.cycles / self.grid.frequency_hz + self.lens_s
        self.lead = int(np.ceil(lead_s * acquisition.sampling_frequency_hz))
        steps = (self.lead + setup.samples) * setup.steps_per_sample
        self.time_s = (np.arange(steps) - self.lead * setup.steps_per_sample) * self.grid.step_s

    @property
    def gradient_bytes(self) -> float:
        """Roughly, for one event: the states at √steps checkpoints, and those between two of them."""
        return 2 * len(self.time_s) ** 0.5 * _STATE_BYTES * len(self.rows) * self.width

    def prepare(self, medium: Maps, drive: Drive, lung: Any = None) -> tuple[Any, FullEvent]:
        """What all events share, and what each has of its own, stacked."""
        setup, grid, probe = self.setup, self.grid, self.setup.acquisition.probe
        # A force is half a step ahead of the velocity that is read, so it is driven at the earlier time.
        head_start = float((setup.pulse_time_s[0] - self.time_s[0]) / grid.step_s + 0.5)
        tilts_rad = probe.x_m[setup.transmits.receivers] / (probe.radius_m or np.inf)
        events = FullEvent(
            delays=setup.of_channels(drive.delays_s) / grid.step_s + head_start,
            weights=setup.of_channels(drive.weights),
            places=(setup.beams.elements_m[..., 0] / grid.cell_m - self.lefts[:, None]).astype(np.float32),
            widths=(probe.pitch_m * np.cos(tilts_rad) / grid.cell_m).astype(np.float32),
            gain=setup.listening(self.time_s),
            first=self.lefts - self.columns.start,
            bend=self.bends,
        )
        whole = setup.window(medium, self.rows, self.columns)
        return (jax.tree.map(jnp.asarray, whole), drive.pulse), events

    def load(self, shared: tuple[Maps, Any], event: FullEvent) -> Loaded:
        """The medium under and in the probe, and what drives its face."""
        acquisition = self.setup.acquisition
        pitch = acquisition.probe.pitch_m / self.grid.cell_m
        return _load(*shared, event, acquisition.face_reflection, pitch, face=self.face.row, width=self.width)

    @property
    def record(self) -> Recorder:
        """It gives one event's channel data."""
        return Recorder(self._record, ())

    def _record(self, shared: Any, event: FullEvent) -> Float[Array, "sample channel"]:
        medium, signal, sensing = self.load(shared, event)
        schedule: wave.Schedule = "checkpointed" if traced((medium, signal)) else "causal"
        velocity = drive_row(medium, signal, event.bend, grid=self.grid, row=self.face, schedule=schedule)
        return self._heard(velocity, sensing, event)

    def _heard(self, velocity: Float[Array, "step x"], sensing: Array, event: FullEvent) -> Array:
        pressure = jnp.matmul(velocity, sensing, precision="highest") * event.gain[:, None]
        return sample(pressure, self.setup.acquisition, self.setup.steps_per_sample)[self.lead :]

    def _bends(self) -> Integer[np.ndarray, "event x"] | None:
        """How many rows under the apex the face lies. Beyond the array's ends it is level."""
        probe, cell_m = self.setup.acquisition.probe, self.grid.cell_m
        if probe.radius_m is None:
            return None
        end_m = probe.positions_m[-1, 0] + probe.pitch_m / 2
        x_m = np.minimum(
            np.abs(self.lefts[:, None] + np.arange(self.width)) * cell_m, min(end_m, probe.radius_m)
        )
        return np.rint((np.sqrt(probe.radius_m**2 - x_m**2) - probe.radius_m) / cell_m).astype(np.int32)


@tuned(ONE_CORE, "grid", "row", "schedule")
def drive_row(
    medium: Maps,
    signal: Float[Array, "step x"],
    bend: Bend,
    *,
    grid: Grid,
    row: Row,
    schedule: wave.Schedule,
) -> Float[Array, "step x"]:
    """Drive a row and record it, compiled for speed."""
    return wave.solve(medium, grid, signal, row, (row,), schedule, bend)[:, 0]


def sample(
    pressure: Float[Array, "step channel"], acquisition: Acquisition, steps_per_sample: int
) -> Float[Array, "sample channel"]:
    """Band-pass at the solver's rate, then decimate: the other way round, a harmonic would fold into band."""
    padded = fft.next_fast_len(2 * len(pressure), real=True)
    frequency_hz = fft.rfftfreq(padded) * acquisition.sampling_frequency_hz * steps_per_sample
    response = acquisition.band_pass(frequency_hz).astype(np.float32)[:, None]
    filtered = jnp.fft.irfft(jnp.fft.rfft(pressure, padded, axis=0) * response, padded, axis=0)
    return filtered[: len(pressure) : steps_per_sample]


@tuned(WIDE_VECTORS, "face", "width")
def _load(
    whole: Maps, pulse: Array, event: FullEvent, reflection: float, pitch: float, *, face: int, width: int
) -> Loaded:
    medium = jax.tree.map(lambda values: lax.dynamic_slice_in_dim(values, event.first, width, axis=1), whole)
    impedance = jnp.mean(medium.density_kg_m3[face] * medium.speed_m_s[face])
    rows = jnp.arange(len(medium.speed_m_s))[:, None] - face
    if event.bend is not None:
        medium = medium._replace(
            speed_m_s=jnp.where(rows < 0, GEL_M_S, medium.speed_m_s),
            attenuation_db_cm_mhz=jnp.where(rows < 0, 0, medium.attenuation_db_cm_mhz),
        )
    in_probe = rows < (0 if event.bend is None else event.bend[None])
    above = impedance / medium.speed_m_s * jnp.where(in_probe, (1 + reflection) / (1 - reflection), 1)
    medium = medium._replace(density_kg_m3=jnp.where(rows < 0, above, medium.density_kg_m3))

    apart = jnp.abs(jnp.arange(width)[None] - event.places[:, None])
    cover = jnp.clip((event.widths[:, None] + 1) / 2 - apart, 0, jnp.minimum(event.widths[:, None], 1))
    pulses = _delayed(pulse, event.delays, len(event.gain)) * event.weights[None] / (1 - reflection)
    signal = jnp.matmul(pulses, cover, precision="highest")
    return Loaded(medium, signal, cover.T * impedance / (reflection - 1) / pitch)


def _delayed(pulse: Array, delays: Float[Array, " channel"], steps: int) -> Float[Array, "step channel"]:
    """Delay the pulse: by a phase ramp for the fraction of a step, and by a shift for the whole steps."""
    whole = lax.stop_gradient(jnp.floor(delays))
    size = fft.next_fast_len(len(pulse) + 8, real=True)
    turns = fft.rfftfreq(size).astype(np.float32)[:, None] * (delays - whole)[None]
    pulses = jnp.fft.irfft(jnp.fft.rfft(pulse, size)[:, None] * jnp.exp(-2j * np.pi * turns), size, axis=0)
    since = jnp.arange(steps)[:, None] - whole.astype(int)[None]
    return jnp.take_along_axis(pulses, since.clip(0, size - 1), axis=0) * ((since >= 0) & (since < size))
