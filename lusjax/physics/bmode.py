"""From RF along lines to a B-mode picture."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from PIL import Image
from scipy.fft import next_fast_len
from scipy.ndimage import map_coordinates

from lusjax.clip import Clip
from lusjax.errors import LusjaxError
from lusjax.physics.delays import beam_coordinates
from lusjax.scan import unit_vectors

_MAX_SIDE = 2048


@dataclass(frozen=True, eq=False)
class BMode:
    """Echo strength on an even grid, from `-dynamic_range_db` up to 0 dB at the brightest point."""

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
        picture = Image.fromarray((1 + self.db / self.dynamic_range_db).astype(np.float32))
        return np.clip(np.asarray(picture.resize((columns, rows), Image.Resampling.BICUBIC)), 0, 1)

    def to_clip(self) -> Clip:
        """One frame of square pixels, about λ/3 wide. It starts at the probe, black down to the record."""
        left, right, bottom, top = self.extent_m
        finest_m = max(self.wavelength_m / 3, max(right - left, bottom) / _MAX_SIDE)
        columns = max(round((right - left) / finest_m), 1)
        pixel_m = float((right - left) / columns)
        above = max(round(top / pixel_m), 0)
        grey = self.grey(max(round((bottom - top) / pixel_m), 1), columns)
        frame = np.pad(np.round(255 * grey).astype(np.uint8), ((above, 0), (0, 0)))
        return Clip(frame[None], (pixel_m, pixel_m))


@jax.jit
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


@jax.jit
def log_compress(amplitude: Float[Array, "*pixel"], dynamic_range_db: float = 60.0) -> Float[Array, "*pixel"]:
    """Decibels below the largest value, down to `-dynamic_range_db`. Silence is all at the floor."""
    peak = amplitude.max()
    relative = amplitude / jnp.where(peak > 0, peak, 1.0)
    return 20 * jnp.log10(jnp.maximum(relative, 10 ** (-dynamic_range_db / 20)))


def scan_convert(
    amplitude: Float[np.ndarray, "line range"],
    origins_m: Float[np.ndarray, "line 2"],
    angles_rad: Float[np.ndarray, " line"],
    ranges_m: Float[np.ndarray, " range"],
    pixel_m: float,
) -> tuple[Float[np.ndarray, "z x"], Float[np.ndarray, " x"], Float[np.ndarray, " z"]]:
    """Lines, ordered left to right, as (picture, x, z). Even vertical ones are a picture as they stand."""
    x0, z0 = origins_m.T
    uneven = np.abs(x0 - np.linspace(x0[0], x0[-1], len(x0))).max() > pixel_m / 10
    if len(x0) == 1 or not (uneven or np.abs(angles_rad).max() > 1e-4 or np.ptp(z0) > pixel_m / 10):
        return amplitude.T, x0, z0[0] + ranges_m
    directions = unit_vectors(angles_rad)
    ends = np.concatenate([origins_m + reach * directions for reach in (0, ranges_m[-1])])
    LusjaxError.unless((directions[:, 1] > 0).all(), "a beam points away from the body")
    pixel_m = max(pixel_m, np.ptp(ends, axis=0).max() / _MAX_SIDE)
    x_m, z_m = (np.arange(axis.min(), axis.max() + pixel_m / 2, pixel_m) for axis in ends.T)
    lines, picture = np.arange(len(x0)), np.zeros((len(z_m), len(x_m)), amplitude.dtype)
    for row, z in zip(picture, z_m, strict=True):
        crossings = x0 + (z - z0) * np.tan(angles_rad)
        LusjaxError.unless(
            (np.diff(crossings) > -pixel_m).all() or z < z0.max() + pixel_m, "the beams cross one another"
        )
        line = np.interp(x_m, crossings, lines, left=-1, right=-1)
        start_x, start_z, angle = (np.interp(line, lines, values) for values in (x0, z0, angles_rad))
        along, _ = beam_coordinates(np.stack([x_m - start_x, z - start_z], axis=1), unit_vectors(angle))
        row[:] = map_coordinates(amplitude, [line, (along - ranges_m[0]) / np.diff(ranges_m[:2])], order=1)
    return picture, x_m, z_m
