"""LUNA's input: the delayed channel data in a window that follows the pleura."""

from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float

from lusjax.aeration.sequence import SAMPLES_A_PERIOD
from lusjax.compiled import jit
from lusjax.physics.delays import delay_channels, samples_a_metre
from lusjax.physics.sampling import TAPS
from lusjax.scan import Scan
from lusjax.scan.pytree import on_host

_LENGTH_STEP = 512  # samples
PERIODS = 64
WINDOW_WAVELENGTHS = PERIODS / 2
SAMPLES_A_WAVELENGTH = 2 * SAMPLES_A_PERIOD  # of depth: sound goes there and back
FREQUENCIES = 1 + np.fft.fftfreq(PERIODS).astype(np.float32)
"""Of each bin of a window's Fourier transform, in multiples of the centre frequency."""


class EchoWindow(NamedTuple):
    """The delayed echoes around the pleura, with each event's geometry. Lengths are in wavelengths.

    Attributes:
        echoes: The analytic signal, sampled once a period. That holds 0.5 to 1.5 times the centre frequency.
        pleura: The depth that the window follows.
        focus: The transmit focus's depth.
        aperture: The width of the receivers together.
        spacing: From one event's beam to the next.
        frequency_mhz: The centre frequency, which is needed because alveoli do not scale with the wavelength.
        dimensions: 2 for a simulation in the scan's plane alone, and otherwise 3.
        height, lens: The elements' height, and the depth at which their lens focuses. 0 where not known.
        record: The whole record after receive delays, as [event, sample, channel], for a network that asks
            for it. It starts at the probe's face, at four samples a period, so eight to a wavelength's depth.
    """

    echoes: Complex[np.ndarray, "event period channel"]
    pleura: Float[np.ndarray, " event"]
    focus: Float[np.ndarray, " event"]
    aperture: Float[np.ndarray, " event"]
    spacing: Float[np.ndarray, " event"]
    frequency_mhz: Float[np.ndarray, " event"]
    dimensions: Any = None
    height: Any = None
    lens: Any = None
    record: Any = None

    def take(self, events: slice | np.ndarray) -> "EchoWindow":
        """Some of the events. An index of two axes gives a stack of windows."""
        return EchoWindow._make(None if part is None else part[events] for part in self)

    def pooled(self, receivers: int) -> "EchoWindow":
        """Average neighbouring channels, down to `receivers` of them. 0 keeps them all."""
        if not receivers:
            return self

        def pool(traces: Any) -> Any:
            events, times, channels = traces.shape
            means = shares(receivers, channels).T.astype(traces.dtype)
            return (traces.reshape(-1, channels) @ means).reshape(events, times, -1)

        record = None if self.record is None else pool(self.record)
        return self._replace(echoes=pool(self.echoes), record=record)


def cut_window(scan: Scan, pleura_m: Float[np.ndarray, " event"], lead_periods: int) -> EchoWindow:
    """The window of a standardised scan that starts `lead_periods` before the echo from `pleura_m`."""
    periods = np.arange(PERIODS * SAMPLES_A_PERIOD) / SAMPLES_A_PERIOD - lead_periods
    depths_m = pleura_m[:, None] + periods * scan.wavelength_m / 2
    echoes = _demodulate(delay_channels(_around(scan, depths_m), depths_m))
    aperture_m = scan.data.shape[2] * scan.probe.pitch_m
    spacing_m = np.diff(scan.transmits.origins_m[:, 0]).mean()
    lengths = (each / scan.wavelength_m for each in (pleura_m, scan.transmits.focus_m, aperture_m, spacing_m))
    elevation = np.divide(scan.probe.elevation or (0, 0), scan.wavelength_m)
    geometry = np.broadcast_arrays(
        *lengths, scan.probe.center_frequency_hz / 1e6, scan.dimensions, *elevation
    )
    return EchoWindow(on_host(echoes), *np.array(geometry, np.float32))


def whole_record(scan: Scan, samples: int) -> Float[np.ndarray, "event sample channel"]:
    """The first `samples` of a standardised scan after receive delays: the paper's Eq. 13."""
    return on_host(delay_channels(scan, np.arange(samples) * scan.wavelength_m / SAMPLES_A_WAVELENGTH))


def beam_powers(echoes: Complex[np.ndarray, "event period channel"]) -> Float[np.ndarray, "event period"]:
    """The mean power on a channel."""
    return np.vecdot(echoes, echoes).real / echoes.shape[2]


def power_profile(echoes: Complex[np.ndarray, "event period channel"]) -> Float[np.ndarray, " period"]:
    """The mean power over all channels and beams. Its peak is the pleura's echo."""
    return beam_powers(echoes).mean(axis=0)


def shares(coarse: int, fine: int) -> Float[np.ndarray, "coarse fine"]:
    """The matrix that averages `fine` equal cells into `coarse` ones over the same span."""
    return span_means(np.linspace(0, fine, coarse + 1), fine)


def span_means(edges: Float[np.ndarray, " edge"], cells: int) -> Float[np.ndarray, "span cell"]:
    """The matrix that averages cells of unit length between each edge and the next."""
    edges, starts = edges[:, None], np.arange(cells)
    overlaps = np.minimum(edges[1:], starts + 1) - np.maximum(edges[:-1], starts)
    return np.maximum(overlaps, 0) / np.diff(edges, axis=0)


def _around(scan: Scan, depths_m: np.ndarray) -> Scan:
    """Only the samples that hold the echoes of `depths_m`, in one of a few lengths."""
    edge_m = (scan.data.shape[2] / 2 + 1) * scan.probe.pitch_m
    ways_m = np.array([2 * depths_m.min(), depths_m.max() + np.hypot(depths_m.max(), edge_m)])
    first, last = np.rint(ways_m * samples_a_metre(scan)).astype(int) + np.array([-TAPS, TAPS])
    length = min(_LENGTH_STEP * ((last - first) // _LENGTH_STEP + 1), scan.data.shape[1])
    first = np.clip(first, 0, scan.data.shape[1] - length)
    start_s = scan.start_s + first / scan.sampling_frequency_hz
    return replace(scan, data=scan.data[:, first : first + length], start_s=start_s)


@jit()
def _demodulate(rf: Float[Array, "event sample channel"]) -> Complex[Array, "event period channel"]:
    samples = rf.shape[1]
    lags = np.subtract.outer(np.arange(PERIODS), np.arange(samples) / SAMPLES_A_PERIOD)
    fade = np.cos(np.pi / 2 * np.minimum(np.abs(lags) / 8, 1)) ** 2
    taps = 2 / SAMPLES_A_PERIOD * np.sinc(lags) * fade * np.exp(2j * np.pi * lags)
    parts = np.stack([taps.real, taps.imag]).astype(np.float32)
    return jax.lax.complex(*jnp.einsum("rps,esc->repc", parts, rf, precision="highest"))
