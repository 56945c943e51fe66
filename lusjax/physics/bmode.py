"""From RF along lines to a B-mode picture."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax.scipy.ndimage import map_coordinates
from jaxtyping import Array, Float
from PIL import Image
from scipy.fft import next_fast_len

from lusjax.clip import Clip
from lusjax.compiled import jit
from lusjax.errors import LusjaxError
from lusjax.physics.delays import beam_coordinates
from lusjax.scan import unit_vectors
from lusjax.scan.pytree import pytree

_MAX_SIDE = 2048


@pytree("db")
@dataclass(frozen=True, eq=False)
class BMode:
    """Echo strength on an even grid, from `-dynamic_range_db` up to 0 dB at the brightest point.

    It is a pytree whose only leaf is `db`.
    """

    db: Float[np.ndarray, "z x"]
    x_m: Float[np.ndarray, " x"]
    z_m: Float[np.ndarray, " z"]
    dynamic_range_db: float
    wavelength_m: float

    @property
    def extent_m(self) -> tuple[float, float, float, float]:
        """The outer edges (left, right, bottom, top), as Matplotlib takes them. A lone line is λ wide."""
        dx, dz = (np.ptp(axis) / max(len(axis) - 1, 1) or self.wavelength_m for axis in (self.x_m, self.z_m))
        return self.x_m[0] - dx / 2, self.x_m[-1] + dx / 2, self.z_m[-1] + dz / 2, self.z_m[0] - dz / 2

    def grey(self, rows: int, columns: int) -> Float[np.ndarray, "row column"]:
        """Brightness from 0 to 1 over `extent_m`, resized bicubically."""
        picture = Image.fromarray(np.asarray(1 + self.db / self.dynamic_range_db, np.float32))
        return np.clip(np.asarray(picture.resize((columns, rows), Image.Resampling.BICUBIC)), 0, 1)

    def to_clip(self) -> Clip:
        """A clip of one frame, in square pixels about λ/3 wide. Any depth above the record is black."""
        left, right, bottom, top = self.extent_m
        finest_m = max(self.wavelength_m / 3, max(right - left, bottom) / _MAX_SIDE)
        columns = max(round((right - left) / finest_m), 1)
        pixel_m = float((right - left) / columns)
        above = max(round(top / pixel_m), 0)
        grey = self.grey(max(round((bottom - top) / pixel_m), 1), columns)
        frame = np.pad(np.round(255 * grey).astype(np.uint8), ((above, 0), (0, 0)))
        return Clip(frame[None], (pixel_m, pixel_m))


@jit()
def envelope(rf: Float[Array, "*line range"], edge: float = 0.05) -> Float[Array, "*line range"]:
    """The magnitude of the analytic signal along the last axis.

    The filter fades over `edge` cycles a sample at both ends of the band. A sharp edge would smear an offset,
    or a strong echo that the record cuts, over the whole line.
    """
    samples = rf.shape[-1]
    length = next_fast_len(samples + 128)
    frequencies = np.fft.fftfreq(length).reshape((1,) * (rf.ndim - 1) + (length,))
    ramp = jnp.clip(np.minimum(frequencies, 0.5 - frequencies) / edge, 0, 1)
    spectrum = jnp.fft.fft(rf, length) * (1 - jnp.cos(np.pi * ramp))
    return jnp.abs(jnp.fft.ifft(spectrum)[..., :samples])


@jit()
def log_compress(amplitude: Float[Array, "*pixel"], dynamic_range_db: float = 60.0) -> Float[Array, "*pixel"]:
    """Decibels below the largest value, down to `-dynamic_range_db`. Silence is all at the floor."""
    peak = amplitude.max()
    relative = amplitude / jnp.where(peak > 0, peak, 1.0)
    return 20 * jnp.log10(jnp.maximum(relative, 10 ** (-dynamic_range_db / 20)))


class ScanConverter:
    """Resamples scan lines, ordered left to right, to a picture. Evenly spaced upright lines are kept as is.

    The call is linear, and works under `jit`, `vmap` and `grad`.

    Attributes:
        x_m, z_m: The picture's axes.
    """

    def __init__(
        self,
        origins_m: Float[np.ndarray, "line 2"],
        angles_rad: Float[np.ndarray, " line"],
        ranges_m: Float[np.ndarray, " range"],
        pixel_m: float,
    ) -> None:
        x0, z0 = origins_m.T
        uneven = np.abs(x0 - np.linspace(x0[0], x0[-1], len(x0))).max() > pixel_m / 10
        if len(x0) == 1 or not (uneven or np.abs(angles_rad).max() > 1e-4 or np.ptp(z0) > pixel_m / 10):
            self.x_m, self.z_m, self._places = x0, z0[0] + ranges_m, None
            return
        directions = unit_vectors(angles_rad)
        ends = np.concatenate([origins_m + reach * directions for reach in (0, ranges_m[-1])])
        LusjaxError.unless((directions[:, 1] > 0).all(), "a beam points away from the body")
        pixel_m = max(pixel_m, np.ptp(ends, axis=0).max() / _MAX_SIDE)
        self.x_m, self.z_m = (np.arange(axis.min(), axis.max() + pixel_m / 2, pixel_m) for axis in ends.T)
        lines, self._places = np.arange(len(x0)), np.empty((2, len(self.z_m), len(self.x_m)), np.float32)
        for row, z in enumerate(self.z_m):
            crossings = x0 + (z - z0) * np.tan(angles_rad)
            LusjaxError.unless(
                (np.diff(crossings) > -pixel_m).all() or z < z0.max() + pixel_m, "the beams cross one another"
            )
            line = np.interp(self.x_m, crossings, lines, left=-1, right=-1)
            start_x, start_z, angle = np.stack([np.interp(line, lines, at) for at in (x0, z0, angles_rad)])
            along, _ = beam_coordinates(np.stack([self.x_m - start_x, z - start_z], 1), unit_vectors(angle))
            sample = (along - ranges_m[0]) / np.diff(ranges_m[:2])
            self._places[:, row] = line, np.where((sample >= 0) & (sample <= len(ranges_m) - 1), sample, -1)

    def __call__(self, amplitude: Float[Array, "line range"]) -> Float[Array, "z x"]:
        return amplitude.T if self._places is None else _resample(amplitude, self._places)


@jit()
def _resample(
    amplitude: Float[Array, "line range"], places: Float[np.ndarray, "2 z x"]
) -> Float[Array, "z x"]:
    """Bilinear. A place of -1 reads zero."""
    return map_coordinates(amplitude, list(places), order=1)
