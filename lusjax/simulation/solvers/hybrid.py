"""The hybrid solver: one-way waves through the wall, and the full wave equation only around the pleura.

    face --screens--> plane over the pleura --slab of lung--> plane --screens--> face --> down again ...

The beam's first visit to the lung is a full-wave run. Later visits, which are unfocused, meet the lung's
answer to a plane wave, from one more full-wave run that all events share.
"""

from functools import partial
from math import ceil
from queue import Empty, SimpleQueue
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Complex, Float, Integer

from lusjax.physics.one_way import Path, Scattered, descend, reverberate
from lusjax.scan import SOUND_SPEED_M_S
from lusjax.simulation.acquisition import Acquisition, ramp
from lusjax.simulation.solvers import slab
from lusjax.simulation.solvers.lattice import Lattice
from lusjax.simulation.solvers.screens import Wall
from lusjax.simulation.solvers.setup import ONE_CORE, Setup, on_cpu, round_up, usable_cores
from lusjax.simulation.solvers.spectra import Spectra

_LEAD_PERIODS = 2  # the slab starts this long before the pulse's soft start is due
_ACCELERATOR_BATCH = 32
_MOST_THREADS = 16  # a tenth of an event's time is spent in Python, which does not run in parallel

# NumPy's matrix products would leave threads spinning on the cores that the other events need.
_product = jax.jit(partial(jnp.matmul, precision="highest"), compiler_options=ONE_CORE)
_descend = jax.jit(descend, donate_argnames="memory", compiler_options=ONE_CORE)
_reverberate = jax.jit(reverberate, donate_argnames="memory", compiler_options=ONE_CORE)


class _Beam(NamedTuple):
    """An event that has reached its slab, which starts at `start_s` and takes the `incident` part."""

    event: int
    aperture: Complex[np.ndarray, "channel kx"]
    start_s: float
    incident: Float[np.ndarray, "step block"]
    passing: Complex[np.ndarray, "frequency x"]
    scattered: Scattered


class HybridSolver:
    """It is linear: the probe does not hear the harmonics, and they cost the beam little."""

    @staticmethod
    def depth_m(acquisition: Acquisition, pleura_depth_m: float) -> float:
        """How deep an anatomy this solver reads."""
        return pleura_depth_m + slab.size_m(acquisition)[1] + 4 * acquisition.wavelength_m

    def __init__(self, setup: Setup) -> None:
        self.setup, acquisition, grid = setup, setup.acquisition, setup.acquisition.grid
        cores = min(usable_cores(), _MOST_THREADS)
        self.batch, self.threads = (1, cores) if on_cpu() else (_ACCELERATOR_BATCH, 2)
        self.lattice = Lattice(setup)
        self.slabs = slab.Slabs(setup, self.lattice)
        self.spare: SimpleQueue[Scattered] = SimpleQueue()

        half_pulse_s = acquisition.cycles / 2 / grid.frequency_hz
        lead_s = _LEAD_PERIODS / grid.frequency_hz + half_pulse_s
        margin_s = lead_s + slab.FADE_PERIODS / grid.frequency_hz
        rate_hz = acquisition.sampling_frequency_hz
        record_s = max(setup.samples / rate_hz, setup.last_echo_s + margin_s)
        self.spectra = Spectra(acquisition, round_up((record_s + 2 * margin_s) * rate_hz, 128))
        self.wall = Wall(setup, self.spectra, self.lattice)

        row_s = grid.cell_m / self.wall.speed_m_s
        arrivals_s = self.slabs.planes * self.lattice.thickness * row_s
        self.starts_s = setup.last_delay_s + arrivals_s - lead_s
        duration_s = record_s - setup.last_delay_s - 2 * arrivals_s.min()
        if acquisition.after_pleura_s is not None:
            gap_s = 2 * self.slabs.gap * grid.cell_m / SOUND_SPEED_M_S
            duration_s = min(duration_s, acquisition.after_pleura_s + gap_s)
        self.steps = round_up((duration_s + margin_s) / grid.step_s, 64)
        self.round_trips = max(2, ceil(record_s / (2 * setup.pleura_rows(setup.axes).min() * row_s) - 0.25))

        pulse = setup.pulse(np.arange(-half_pulse_s, 3 * half_pulse_s, grid.step_s))[:, None]
        response = acquisition.band_pass(self.spectra.real_hz).astype(np.float32)[:, None]
        self.pulse = self.spectra.from_time(pulse, grid.step_s, -half_pulse_s) * response
        # The slab's start and end spread some echo to the band's ends, which would ring if cut off.
        self.sensitivity = self.wall.cosines * ramp(10 * response)

    def __call__(self, events: Integer[np.ndarray, " event"]) -> Float[np.ndarray, "event sample channel"]:
        beams = [self._send(event) for event in events]
        media = [self.slabs.medium(event) for event in events]
        echoes = slab.echoes(self.setup, media, np.stack([beam.incident for beam in beams]))
        return np.stack([self._listen(beam, echo) for beam, echo in zip(beams, echoes, strict=True)])

    def _send(self, event: int) -> _Beam:
        acquisition, kx, first = self.setup.acquisition, self.wall.kx, self.lattice.firsts[event]
        x_m, delays_s, weights = self.setup.elements(event)
        x_m = x_m - self.lattice.columns[first].mean() * acquisition.cell_m
        element = np.sinc(kx * acquisition.probe.pitch_m / (2 * np.pi))
        aperture = (element * np.exp(-1j * kx * x_m[:, None])).astype(np.complex64)
        strengths = weights * acquisition.probe.pitch_m / (self.lattice.block * acquisition.cell_m)
        sent = _product(self.pulse * self.spectra.delay(delays_s) * strengths.astype(np.float32), aperture)
        field, scattered = _descend(self.wall.screens, self._path(event), sent, self._memory())

        passing, start_s = np.array(field), self.starts_s[event]
        taken = passing[:, self.slabs.blocks] * self.slabs.taper
        passing[:, self.slabs.blocks] -= taken
        incident = self.spectra.to_time(taken, acquisition.grid.step_s, self.steps, start_s)
        return _Beam(event, aperture, start_s, incident, passing, scattered)

    def _listen(
        self, beam: _Beam, echo: Float[np.ndarray, "step block"]
    ) -> Float[np.ndarray, "sample channel"]:
        setup, acquisition, step_s = self.setup, self.setup.acquisition, self.setup.acquisition.grid.step_s
        returned = np.zeros_like(beam.passing)
        returned[:, self.slabs.blocks] = self.spectra.from_time(echo, step_s, beam.start_s + step_s)
        heard, scattered = _reverberate(
            self.wall.screens,
            self._path(beam.event),
            beam.scattered,
            onward=beam.passing,
            returned=returned,
            top_reflection=acquisition.face_reflection,
            round_trips=self.round_trips,
        )
        width = self.lattice.field_blocks
        self.spare.put(scattered)
        channels = np.asarray(_product(np.asarray(heard) * self.sensitivity, beam.aperture.conj().T)) / width
        sample_s = 1 / acquisition.sampling_frequency_hz
        gain = acquisition.listening(np.arange(setup.samples) * sample_s, setup.last_delay_s)
        return self.spectra.to_time(channels, sample_s, setup.samples) * gain.astype(np.float32)[:, None]

    def _path(self, event: int) -> Path:
        first = self.lattice.firsts[event]
        lung_screens = self.wall.lung_screens[first : first + self.lattice.field_blocks]
        return Path(first_column=first, stop=self.slabs.planes[event], bottom=lung_screens.max() + 1)

    def _memory(self) -> Scattered:
        """Reusing an earlier event's memory saves the time that the system takes to map fresh pages."""
        try:
            return self.spare.get_nowait()
        except Empty:
            shape = len(self.wall.screens.reflection), *self.wall.screens.diffraction.shape
            return Scattered(jnp.zeros(shape, np.complex64), jnp.zeros(shape, np.complex64))
