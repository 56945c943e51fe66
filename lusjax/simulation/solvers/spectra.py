"""The frequencies that the hybrid solver works at, and the way to and from time."""

from math import ceil
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Complex, Float, Integer

from lusjax.simulation.acquisition import Acquisition

_WRAP_NEPERS = float(50 / 20 * np.log(10))
_RUN = 64  # steps that share a table of phases, so that none of [frequency, step] is ever made
_BAND_BINS = 64  # frequencies swept through the sheets together: few enough for a CPU's cache

Drift = Complex[Array, " frequency"] | float
"""Added to each frequency's complex rate, in 1/s, from a signal's start on."""


class Spectra(NamedTuple):
    """The probe's band: the harmonics `bins` of a period of `samples`.

    Signals are damped before they are transformed and undamped after, which is the same as a complex
    frequency. An echo that comes after the period then wraps round 50 dB weaker.
    """

    bins: Integer[np.ndarray, " frequency"]
    samples: int
    sample_s: float

    @classmethod
    def of(cls, acquisition: Acquisition, samples: int) -> "Spectra":
        """Every frequency that the transducer passes."""
        rate_hz = acquisition.sampling_frequency_hz
        (bins,) = np.nonzero(acquisition.band_pass(np.arange(samples // 2) * rate_hz / samples) > 1e-3)
        bands = ceil(len(bins) / _BAND_BINS)
        size = 8 * ceil(len(bins) / bands / 8)  # whole vectors for the Fourier transforms
        return cls(np.arange(bands * size, dtype=np.int32) + int(bins[0]), samples, 1 / rate_hz)

    def in_bands(self, values: Any) -> Any:
        """Values of [frequency, ...] as [band, frequency, ...]."""
        return values.reshape(ceil(len(self.bins) / _BAND_BINS), -1, *values.shape[1:])

    def slowed(self, factor: float) -> "Spectra":
        """The same harmonics, of a period `factor` times as long."""
        return self._replace(sample_s=self.sample_s * factor)

    @property
    def period_s(self) -> float:
        return self.samples * self.sample_s

    @property
    def real_hz(self) -> Float[np.ndarray, " frequency"]:
        return self.bins / self.period_s

    @property
    def complex_hz(self) -> Complex[np.ndarray, " frequency"]:
        return self.real_hz - 0.5j * _WRAP_NEPERS / self.period_s / np.pi

    def delay(self, time_s: Float[ArrayLike, " n"]) -> Complex[Array, "frequency n"]:
        """The factor that delays a signal by each of `time_s`.

        Whole cycles are removed in integers, since undamping would amplify their rounding in the late echoes.
        """
        samples = jnp.asarray(time_s)[None] / self.sample_s
        whole, bins = lax.stop_gradient(jnp.round(samples)), jnp.asarray(self.bins)[:, None]
        turns = (bins * whole.astype(jnp.int32) % self.samples + bins * (samples - whole)) / self.samples
        radians = 2 * np.pi * (turns - lax.stop_gradient(jnp.round(turns)))
        return jnp.exp(-_WRAP_NEPERS * samples / self.samples) * lax.complex(
            jnp.cos(radians), -jnp.sin(radians)
        )

    def from_time(
        self, signal: Float[Array, "time x"], step_s: ArrayLike, start_s: ArrayLike = 0.0, drift: Drift = 0.0
    ) -> Complex[Array, "frequency x"]:
        """The spectrum of a signal that starts at `start_s`."""
        runs = jnp.pad(signal, ((0, -len(signal) % _RUN), (0, 0))).reshape(-1, _RUN, signal.shape[1])
        of_runs, of_steps = self._phases(len(runs), step_s, start_s, drift, sign=1)
        table = jnp.concatenate([of_steps.real, of_steps.imag])

        def add(total: Array, run: tuple[Array, Array]) -> tuple[Array, None]:
            real, imaginary = jnp.split(jnp.matmul(table, run[1], precision="highest"), 2)
            return total + run[0][:, None] * lax.complex(real, imaginary), None

        nothing = jnp.zeros((len(self.bins), signal.shape[1]), jnp.result_type(of_runs, signal))
        return lax.scan(add, nothing, (of_runs.T, runs))[0] * (step_s / self.period_s)

    def to_time(
        self,
        spectrum: Complex[Array, "frequency x"],
        step_s: ArrayLike,
        count: int,
        start_s: ArrayLike = 0.0,
        drift: Drift = 0.0,
    ) -> Float[Array, "time x"]:
        """`count` samples from `start_s` on."""
        of_runs, of_steps = self._phases(ceil(count / _RUN), step_s, start_s, drift, sign=-1)
        table = 2 * jnp.concatenate([of_steps.real, -of_steps.imag]).T

        def run(phases: Array) -> Array:
            start = phases[:, None] * spectrum
            return jnp.matmul(table, jnp.concatenate([start.real, start.imag]), precision="highest")

        return lax.map(run, of_runs.T).reshape(-1, spectrum.shape[1])[:count]

    def _phases(
        self, runs: int, step_s: ArrayLike, start_s: ArrayLike, drift: Drift, sign: int
    ) -> tuple[Complex[Array, "frequency run"], Complex[Array, "frequency step"]]:
        """exp(−`sign` × rate × time), for the start of each run and for the steps within one."""
        since_s = np.r_[_RUN * np.arange(runs), np.arange(_RUN)].astype(np.float32) * step_s
        time_s = since_s + start_s * (np.arange(runs + _RUN) < runs).astype(np.float32)
        phases = self.delay(sign * time_s) * jnp.exp(-sign * jnp.reshape(drift, (-1, 1)) * since_s[None])
        # Without the barrier, XLA works each sine out again for every column that it multiplies.
        return lax.optimization_barrier((phases[:, :runs], phases[:, runs:]))
