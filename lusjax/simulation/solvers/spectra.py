"""The frequencies that the hybrid solver works at, and the way to and from time."""

import numpy as np
from jaxtyping import Complex, Float
from scipy import fft

from lusjax.simulation.acquisition import Acquisition

_WRAP_DB = 50.0


class Spectra:
    """The probe's band, for a period of `samples`.

    Signals are damped before they are transformed and undamped after, which is the same as a complex
    frequency. An echo that comes after the period then wraps round 50 dB weaker.
    """

    def __init__(self, acquisition: Acquisition, samples: int) -> None:
        self.period_s = samples / acquisition.sampling_frequency_hz
        self.damping = _WRAP_DB / 20 * np.log(10) / self.period_s
        every_hz = np.arange(samples // 2) / self.period_s
        (self.bins,) = np.nonzero(acquisition.band_pass(every_hz) > 1e-3)
        self.real_hz = every_hz[self.bins]
        self.complex_hz = self.real_hz - 0.5j * self.damping / np.pi

    def delay(self, time_s: float | np.ndarray) -> Complex[np.ndarray, "frequency n"]:
        """The factor that delays a signal by each of `time_s`."""
        return np.exp(-2j * np.pi * self.complex_hz[:, None] * time_s).astype(np.complex64)

    def from_time(
        self, signal: Float[np.ndarray, "time x"], step_s: float, start_s: float = 0.0
    ) -> Complex[np.ndarray, "frequency x"]:
        """The spectrum of a signal that starts at `start_s` and is no longer than the period."""
        damped = signal.astype(np.float32) / self._growth(len(signal), step_s)
        spectrum = fft.rfft(damped, round(self.period_s / step_s), axis=0, norm="forward")
        return spectrum[self.bins] * self.delay(start_s)

    def to_time(
        self, spectrum: Complex[np.ndarray, "frequency x"], step_s: float, count: int, start_s: float = 0.0
    ) -> Float[np.ndarray, "time x"]:
        """`count` samples from `start_s` on."""
        size = round(self.period_s / step_s)
        whole = np.zeros((size // 2 + 1, spectrum.shape[1]), np.complex64)
        whole[self.bins] = spectrum * self.delay(-start_s)
        return fft.irfft(whole, size, axis=0, norm="forward")[:count] * self._growth(count, step_s)

    def _growth(self, count: int, step_s: float) -> Float[np.ndarray, "time 1"]:
        return np.exp(self.damping * step_s * np.arange(count)).astype(np.float32)[:, None]
