"""The full solver: each event is one full-wave run through the probe's face, the wall and the lung."""

from functools import partial

import jax
import numpy as np
from jaxtyping import Array, Float, Integer
from scipy import fft

from lusjax.physics.medium import Grid, Medium, Row
from lusjax.physics.wave import Schedule, propagate
from lusjax.scan import SOUND_SPEED_M_S
from lusjax.simulation.acquisition import Acquisition
from lusjax.simulation.solvers.setup import WIDE_VECTORS, Setup, on_cpu

_PAPER_DEPTH_M = 0.045
_LEAST_LUNG_M = 0.015
_FASTEST_M_S = 1.07 * SOUND_SPEED_M_S
_LEAD_CYCLES = 0.5  # the pulse's soft start comes before time 0


@partial(jax.jit, static_argnames=("grid", "row", "schedule"), compiler_options=WIDE_VECTORS)
def propagate_row(
    medium: Medium, grid: Grid, signal: Float[Array, "step x"], row: Row, schedule: Schedule = "causal"
) -> Float[Array, "step x"]:
    """Drive a row and record it, compiled for speed. Unlike `propagate`, it cannot go inside `jax.grad`."""
    return propagate(medium, grid, signal, row, (row,), schedule if on_cpu() else "plain")[:, 0]


class FullSolver:
    """The face is the top of row 0. Above it lies a half-space of the skin's speed and a higher density.

    An element pushes on the face and senses its velocity, so it is as directive on receive as on transmit.
    """

    batch = 1  # one event fills any device
    threads = 1

    @staticmethod
    def depth_m(acquisition: Acquisition, pleura_depth_m: float) -> float:
        """How deep an anatomy this solver reads: the paper's depth, or as far as the record can hear."""
        record_s = acquisition.record_s
        reach_m = record_s * _FASTEST_M_S / 2
        if acquisition.after_pleura_s is not None:
            reach_m = min(reach_m, pleura_depth_m + acquisition.after_pleura_s * _FASTEST_M_S / 2)
        return min(reach_m, max(_PAPER_DEPTH_M, pleura_depth_m + _LEAST_LUNG_M))

    def __init__(self, setup: Setup) -> None:
        self.setup, acquisition = setup, setup.acquisition
        self.grid = acquisition.grid
        layer = self.grid.layer_cells
        deepest_m = setup.pleura_rows(setup.axes).max() * self.grid.cell_m
        depth = min(setup.cells(self.depth_m(acquisition, deepest_m)), len(setup.anatomy.labels))
        self.face = Row(layer + 2, "velocity")
        self.rows = np.arange(-self.face.row, depth + layer)[:, None]
        reach_m = acquisition.aperture * acquisition.probe.pitch_m + acquisition.record_s * _FASTEST_M_S
        width = min(setup.cells(acquisition.field_width_m, 8), setup.cells(reach_m, 8) + 2 * layer)
        self.columns = np.arange(width) - width // 2
        lead_s = _LEAD_CYCLES * acquisition.cycles / self.grid.frequency_hz
        self.lead = int(np.ceil(lead_s * acquisition.sampling_frequency_hz))
        steps = (self.lead + setup.samples) * acquisition.steps_per_sample
        self.time_s = (np.arange(steps) - self.lead * acquisition.steps_per_sample) * self.grid.step_s

    def __call__(self, events: Integer[np.ndarray, " event"]) -> Float[np.ndarray, "event sample channel"]:
        return np.stack([self._event(event) for event in events])

    def _event(self, event: int) -> Float[np.ndarray, "sample channel"]:
        setup, acquisition, face = self.setup, self.setup.acquisition, self.face
        columns = setup.axes[event] + self.columns
        medium = setup.medium(self.rows, columns)
        reflection = acquisition.face_reflection
        skin = setup.anatomy.labels[setup.window(self.rows[:1], columns)][0]
        density, speed = (setup.anatomy.table(name)[skin] for name in ("density_kg_m3", "speed_m_s"))
        in_probe = np.float32((1 + reflection) / (1 - reflection)) * density
        medium = medium._replace(density_kg_m3=np.where(self.rows < 0, in_probe, medium.density_kg_m3))

        x_m, delays_s, weights = setup.elements(event)
        pitch = acquisition.probe.pitch_m / self.grid.cell_m
        cover = np.clip((pitch + 1) / 2 - np.abs(columns - x_m[:, None] / self.grid.cell_m), 0, min(pitch, 1))
        # A force is half a step ahead of the velocity that is read, so it is driven at the earlier time.
        pulses = weights * setup.pulse(self.time_s[:, None] - self.grid.step_s / 2 - delays_s)
        signal = (pulses / (1 - reflection)).astype(np.float32) @ cover.astype(np.float32)
        velocity = np.asarray(propagate_row(medium, self.grid, signal, face))
        pressure = velocity @ (cover * density * speed / (reflection - 1) / pitch).astype(np.float32).T
        pressure *= acquisition.listening(self.time_s, setup.last_delay_s)[:, None]
        return sample(pressure, acquisition)[self.lead :]


def sample(
    pressure: Float[np.ndarray, "step channel"], acquisition: Acquisition
) -> Float[np.ndarray, "sample channel"]:
    """Band-pass at the solver's rate, then decimate: the other way round, a harmonic would fold into band."""
    padded = fft.next_fast_len(2 * len(pressure), real=True)
    response = acquisition.band_pass(fft.rfftfreq(padded, acquisition.grid.step_s))
    filtered = fft.irfft(fft.rfft(pressure, padded, axis=0) * response[:, None], padded, axis=0)
    return filtered[: len(pressure) : acquisition.steps_per_sample].astype(np.float32)
