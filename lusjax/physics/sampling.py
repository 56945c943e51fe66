"""Interpolating channel data. It first becomes real RF, with about four samples a cycle or more."""

from math import ceil

import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int
from scipy.fft import next_fast_len

from lusjax.compiled import jit
from lusjax.devices import map_to_fit
from lusjax.errors import LusjaxError
from lusjax.scan import Scan

TAPS = 6
MAX_RF_VALUES = 2**28
_LEAST_SAMPLES_A_CYCLE = 3.8


def _fit_kernel(band: float = 0.34) -> Float[np.ndarray, "power tap"]:
    """The least-squares interpolator up to `band` cycles a sample, as polynomials of the fraction.

    Linear interpolation would lose up to 3 dB at four samples a cycle.
    """
    offsets, fractions = np.arange(TAPS) - (TAPS // 2 - 1), np.linspace(0, 1, 33)
    among = np.sinc(2 * band * np.subtract.outer(offsets, offsets))
    weights = np.linalg.solve(among, np.sinc(2 * band * np.subtract.outer(offsets, fractions)))
    return np.polyfit(fractions, weights.T, 4)


_KERNEL = _fit_kernel()


def taps(positions: Float[Array, "*at"], samples: int) -> list[tuple[Int[Array, "*at"], Float[Array, "*at"]]]:
    """The indices and weights that read a record at fractional `positions`. Outside it, they read zero."""
    whole = jnp.floor(positions)
    fraction, first = positions - whole, whole.astype(jnp.int32) - (TAPS // 2 - 1)
    found = []
    for tap, coefficients in enumerate(_KERNEL.T.tolist()):
        weight = jnp.zeros_like(fraction)
        for coefficient in coefficients:
            weight = weight * fraction + coefficient
        index = jnp.clip(first + tap, 0, samples - 1)
        found.append((index, jnp.where(index == first + tap, weight, 0.0)))
    return found


def interpolate(
    traces: Float[Array, "sample channel"], positions: Float[Array, "point channel"]
) -> Float[Array, "point channel"]:
    """Each channel of `traces` at its own fractional sample numbers."""
    samples, channels = traces.shape
    flat, channel = traces.ravel(), jnp.arange(channels)[None]
    values = jnp.zeros_like(positions)
    for index, weight in taps(positions, samples):
        values += weight * flat.at[index * channels + channel].get(mode="promise_in_bounds")
    return values


def upsampling(scan: Scan) -> int:
    """How many samples of `to_rf` there are for each of the scan's."""
    carrier_hz = scan.demodulation_frequency_hz if scan.is_iq else scan.probe.center_frequency_hz
    factor = ceil(_LEAST_SAMPLES_A_CYCLE * carrier_hz / scan.sampling_frequency_hz)
    size = factor * scan.data.size
    LusjaxError.unless(
        size <= MAX_RF_VALUES, f"the scan is {size:,} values as RF, and the limit is {MAX_RF_VALUES:,}"
    )
    return factor


def to_rf(data: ArrayLike, scan: Scan) -> Float[Array, "event rf_sample channel"]:
    """`data`, sampled as `scan`'s is, as real RF at `upsampling(scan)` times the rate.

    IQ goes back on its carrier. Band-pass sampled RF goes back to the Nyquist zone of the centre frequency.
    """
    data, factor, rate_hz = jnp.asarray(data), upsampling(scan), scan.sampling_frequency_hz
    if scan.is_iq:
        carrier = scan.demodulation_frequency_hz / rate_hz
        phasor = np.exp(2j * np.pi * carrier * np.arange(data.shape[1]))[None, :, None]
        return _keep_band(data * phasor / 2, factor, carrier - 0.5, carrier + 0.5)
    if factor == 1:
        return data
    zone, within = divmod(2 * scan.probe.center_frequency_hz / rate_hz, 1)
    LusjaxError.unless(
        0.05 < within < 0.95,
        f"sampling at {rate_hz / 1e6:g} MHz folds a {scan.probe.center_frequency_hz / 1e6:g} MHz pulse"
        " onto itself",
    )
    return _keep_band(data, factor, zone / 2, (zone + 1) / 2)


@jit("factor", "low", "high")
def _keep_band(data: Array, factor: int, low: float, high: float) -> Array:
    """Upsample, keeping the copy of the spectrum that lies from `low` to `high` cycles an input sample."""
    samples = data.shape[1]
    length = next_fast_len(samples + 64)
    bins = np.arange(factor * length // 2 + 1)
    gain = (factor * ((bins >= low * length) & (bins < high * length)))[:, None]

    def upsample(traces: Array) -> Array:
        spectrum = jnp.fft.fft(traces, length, axis=0)[bins % length]
        return jnp.fft.irfft(gain * spectrum, factor * length, axis=0)[: factor * samples]

    return map_to_fit(upsample, data, factor * length * data.shape[2])
