"""The beam across the scan's plane, which the elements' height and lens shape.

It is paraxial, so it is a factor on the in-plane wave, and depends only on how far that has travelled.
"""

import numpy as np
from jaxtyping import Complex, Float
from scipy import fft

from lusjax.scan import SOUND_SPEED_M_S, Elevation

_MOST_PERIODS = 60  # of the tile's height, over which a beam is followed


def lens_advance_s(elevation: Elevation, y_m: np.ndarray) -> np.ndarray:
    """How much sooner than its middle an element's lens sends from each height."""
    return y_m**2 / (2 * elevation.focus_m * SOUND_SPEED_M_S)


def covered(elevation: Elevation, y_m: np.ndarray, step_m: float) -> np.ndarray:
    """The share of each of these places, `step_m` apart, that an element covers."""
    return np.clip((elevation.height_m / 2 - np.abs(y_m)) / step_m + 0.5, 0, 1)


class ElevationBeam:
    """The beam at complex frequencies, across a tile's `bins` and their repeats, centred on `centre_m`."""

    def __init__(
        self,
        elevation: Elevation,
        frequency_hz: Complex[np.ndarray, " frequency"],
        *,
        bins: int,
        bin_m: float,
        centre_m: float,
        longest_m: float,
    ) -> None:
        height_m, wavelength_m = elevation.height_m, SOUND_SPEED_M_S / frequency_hz.real.mean()
        spread_m = height_m * (1 + longest_m / elevation.focus_m) + 3 * longest_m * wavelength_m / height_m
        count = bins * fft.next_fast_len(min(int(spread_m / bins / bin_m) + 2, _MOST_PERIODS))
        self._bins, self._step = bins, bin_m / height_m
        self._y_m = (
            (np.arange(count) * bin_m - centre_m) / bin_m + count / 2
        ) % count * bin_m - count / 2 * bin_m
        self._wavenumbers = 2 * np.pi * frequency_hz[:, None] / SOUND_SPEED_M_S
        lens = np.exp(
            2j
            * np.pi
            * frequency_hz[:, None]
            * lens_advance_s(elevation, self._y_m.clip(-height_m, height_m))
        )
        self._sent = fft.fft((covered(elevation, self._y_m, bin_m) * lens).astype(np.complex64))
        self._radians_m = ((2 * np.pi * fft.fftfreq(count, bin_m)) ** 2 / (2 * self._wavenumbers)).astype(
            np.complex64
        )

    def mirror_gains(self, step_m: float, count: int) -> Complex[np.ndarray, "depth frequency"]:
        """The echo of a level mirror at `count` depths `step_m` apart, over its echo in 2-D."""
        pairs = (
            self._sent
            * np.roll(self._sent[:, ::-1], 1, axis=1)
            * np.float32(self._step / self._sent.shape[1])
        )
        further, gains = np.exp(2j * np.float32(step_m) * self._radians_m), []
        for _ in range(count):
            gains.append(pairs.sum(axis=1))
            pairs *= further
        return np.array(gains)

    def weights(self, depth_m: float, tilt_deg: float) -> Complex[np.ndarray, "frequency bin"]:
        """How much each bin of a tile at this depth adds to the echo, there and back."""
        beam = fft.ifft(self._sent * np.exp(1j * np.float32(depth_m) * self._radians_m))
        deeper_m: Float[np.ndarray, " y"] = np.tan(np.radians(tilt_deg)) * self._y_m
        heard = self._step * beam**2 * np.exp(-2j * self._wavenumbers.real * deeper_m)
        return heard.reshape(len(heard), -1, self._bins).sum(axis=1).astype(np.complex64)
