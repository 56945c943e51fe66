"""A window's magnitude and phase, as the Fourier neural operator reads them. Nothing here is learnt.

In `einsum`'s subscripts: e event, p period, g trace, c channel, b beam, t time, s band.
"""

from dataclasses import dataclass
from math import comb
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Complex, Float

from lusjax.aeration.equaliser import PULSE, equalise
from lusjax.aeration.sequence import LEAST_EVENTS
from lusjax.aeration.window import FREQUENCIES, PERIODS, EchoWindow, shares, span_means
from lusjax.errors import SettingsError
from lusjax.scan import SOUND_SPEED_M_S, USUAL_ELEVATION
from lusjax.settings import changed_default

_FLOOR = 1e-6  # of the pleural echo's power
_BAND = 0.6, 1.3  # what the wall leaves of the pulse, in multiples of the centre frequency
_DECADES_A_UNIT = 2.5  # of power, in a magnitude feature
_BUMPS_PERIODS = (-5, 3), (1, 2), (5, 3), (12, 6), (27, 12)  # (delay after the pleura's echo, width)
_ECHO_PERIODS = 4  # how far from its expected time the pleura's echo is looked for
_SMOOTHING_EVENTS = 3

Beams = Complex[Array, "event trace beam period"]


@dataclass(frozen=True)
class FeatureSettings:
    """How the receivers become traces, and what each trace carries.

    With less air, the lung's surface is rougher to the beam, and sound travels longer and further in the
    foam. The wall's reverberations hide most of that scattering. But they, like the specular echo, hardly
    change from one event to the next. So differences between events show the foam best.

    Attributes:
        traces: The receivers are split into this many groups. Each is one trace for the operator.
        beams: Each group forms a receive beam at each of these offsets from the transmit axis, at the pleura.
        beam_unit: The unit of `beams`. A beam's width is a wavelength times the F-number, so "widths" suits
            any probe.
        equalise: First divide out the spectrum of the pulse and of the receiver.
        differences: The (order, lag in events) of each finite difference of the beams between events.
        bands: How many frequency bands each magnitude is given in.
        parts: Each group's channels are split into this many parts, and the mean power of each is a feature.
        samples: How many times the features are sampled over the window.
        spans: The edges, in periods, of the spans that those samples are averaged over. Without any, all are
            kept. The default is finest at the pleura's echo.
    """

    traces: int = 1
    beams: tuple[float, ...] = changed_default(
        (0.0, -1.0, 1.0, -2.2, 2.2, -4.0, 4.0), formerly=(0.0, -1.5, 1.5, -3.0, 3.0, -5.0, 5.0)
    )
    differences: tuple[tuple[int, int], ...] = ((1, 4), (1, 1), (2, 1), (4, 1))
    bands: int = changed_default(4, formerly=3)
    parts: int = 4
    samples: int = 64
    spans: tuple[int, ...] = (0, 3, 5, 6, 7, 8, 9, 10, 11, 12, 14, 16, 20, 26, 34, 46, 60)
    beam_unit: Literal["wavelengths", "widths"] = changed_default("widths", formerly="wavelengths")
    equalise: bool = changed_default(True, formerly=False)

    def __post_init__(self) -> None:
        SettingsError.unless(
            min(self.traces, self.bands, self.parts) >= 1, "traces, bands and parts must be at least 1"
        )
        SettingsError.unless(self.beams, "beams is empty")
        SettingsError.unless(PERIODS <= self.samples <= 4096, f"samples must be from {PERIODS} to 4096")
        SettingsError.unless(
            all(min(pair) >= 1 and pair[0] * pair[1] < LEAST_EVENTS for pair in self.differences),
            f"each of differences must reach over 1 to {LEAST_EVENTS - 1} events",
        )
        SettingsError.unless(
            len(self.spans) != 1 and (np.diff([-1, *self.spans, PERIODS + 1]) > 0).all(),
            f"spans must be two or more rising edges, from 0 to {PERIODS}",
        )

    @property
    def pooling(self) -> Float[np.ndarray, "time sample"]:
        """The matrix that takes the samples to the operator's times."""
        edges = np.multiply(self.spans, self.samples / PERIODS) if self.spans else np.arange(self.samples + 1)
        return span_means(edges, self.samples).astype(np.float32)


class Traces(NamedTuple):
    """The fixed features, and the beams that they were made from, aligned on the pleura's echo."""

    features: Float[Array, "event trace time feature"]
    beams: Beams


@jax.default_matmul_precision("highest")  # A GPU's rounding error is as loud as a healthy lung's ringing.
def trace_features(window: EchoWindow, settings: FeatureSettings, lead_periods: int) -> Traces:
    """Log magnitudes and a phase, both relative to the pleura's echo, and the share of silent channels.

    None depends on the gain or the polarity.
    """
    events, _, channels = window.echoes.shape
    traces, samples, pooling = settings.traces, settings.samples, settings.pooling
    SettingsError.unless(
        channels % (traces * settings.parts) == 0,
        f"{channels} receivers do not divide into traces × parts = {traces * settings.parts}",
    )
    echoes, held = jnp.asarray(window.echoes), None
    if settings.equalise:
        echoes, held = equalise(echoes, lead_periods)
    echoes = echoes.reshape(events, PERIODS, traces, -1)
    part_powers = _power(echoes) @ shares(settings.parts, channels // traces).T.astype(np.float32)
    pleura_power = part_powers.mean(axis=(0, 2, 3)).max() + 1e-30
    part_powers = part_powers[:, np.arange(samples) * PERIODS // samples].swapaxes(1, 2) / pleura_power

    beams = complex_einsum("epgc,gcb->egbp", echoes, _steering(window, settings)) / jnp.sqrt(pleura_power)
    beams = _aligned(beams, window.pleura, lead_periods)
    banded = complex_einsum("egbp,pts->egtbs", beams, _band_filters(settings))
    beam_powers = _power(banded).reshape(events, traces, samples, -1)
    change_powers = [_power(difference(banded, *pair)).sum(axis=3) for pair in settings.differences]
    magnitudes = levels(jnp.concatenate([beam_powers, *change_powers, part_powers], axis=-1), settings)

    phases = pooling @ _phases(axial=banded[:, :, :, 0].sum(axis=-1), line=beams[:, :, 0].mean(axis=1))
    # Silent receivers make events differ too, so the network is told of them.
    silent = jnp.sqrt((echoes[:, PERIODS // 2] == 0).mean(axis=(0, 2)))[None, :, None, None]
    features = [magnitudes, phases, jnp.broadcast_to(silent, (*phases.shape[:3], 1))]
    if held is not None:
        bands = PULSE[:, None] * _band_responses(settings.bands)
        missing = (1 - held) @ (bands / bands.sum(axis=0))
        features.append(jnp.broadcast_to(missing, (*phases.shape[:3], settings.bands)))
    return Traces(jnp.concatenate(features, axis=-1), beams)


def levels(
    powers: Float[Array, "*trace sample n"], settings: FeatureSettings
) -> Float[Array, "*trace time n"]:
    """Log powers relative to the pleura's echo, averaged over each span and scaled to about 1."""
    return 1 + jnp.log10(settings.pooling @ powers + _FLOOR) / _DECADES_A_UNIT


def segmentation_features(window: EchoWindow) -> Float[Array, "event 4"]:
    """Each event's F-number, focusing error, defocus and pleural slope, each scaled to about 1."""
    f_number = window.pleura / window.aperture
    focus_miss = (window.focus - window.pleura) / 10
    defocus = jnp.abs(focus_miss) / f_number**2
    slope = 10 * jnp.asarray(jnp.gradient(window.pleura))
    return jnp.stack([2 * jnp.log(f_number / 1.5), focus_miss, defocus, slope], axis=-1)


def probe_features(window: EchoWindow) -> Float[Array, "event 5"]:
    """Each event's frequency, depth, beam spacing and tilt, so that one network can serve many probes."""
    f_number = window.pleura / window.aperture
    tilt = jnp.asarray(jnp.gradient(window.pleura)) / window.spacing
    features = [
        3 * jnp.log(window.frequency_mhz / 5.2),
        jnp.log(window.pleura / 60),
        2 * jnp.log(window.spacing / 0.8),
        2 * jnp.log(2 * window.spacing / f_number),  # how much each beam overlaps the next
        jnp.tanh(2 * jnp.abs(tilt) * f_number),  # how far a mirror's echo misses the aperture
    ]
    return jnp.stack(features, axis=-1)


def elevation_features(window: EchoWindow) -> Float[Array, "event 5"]:
    """Features of the elevation beam, each scaled to about 1. All are 0 for a 2-D simulation.

    The probe sums the echo over that beam, which weakens the foam's diffuse echo but not the specular one.
    """
    known, wavelength_m = window.height > 0, SOUND_SPEED_M_S / 1e6 / window.frequency_mhz
    height = jnp.where(known, window.height, USUAL_ELEVATION.height_m / wavelength_m)
    lens = jnp.where(known, window.lens, USUAL_ELEVATION.focus_m / wavelength_m)
    unfocused = height * (1 - window.pleura / lens)
    beam_height = jnp.hypot(window.pleura / height, unfocused)
    features = [
        jnp.ones_like(height),
        1.0 - known,
        2 * jnp.log(height / 18),
        jnp.tanh(unfocused / 10),
        2 * jnp.log(beam_height / 7),
    ]
    return jnp.stack(features, axis=-1) * (window.dimensions[:, None] == 3)


def time_features(settings: FeatureSettings, lead_periods: int) -> Float[Array, "time bump"]:
    """A positional encoding: Gaussian bumps at several delays after the pleura's echo."""
    periods = settings.pooling @ np.arange(settings.samples)[:, None] * PERIODS / settings.samples
    centres, widths = np.array(_BUMPS_PERIODS).T
    return jnp.asarray(np.exp(-(((periods - lead_periods - centres) / widths) ** 2) / 2))


def _phases(
    axial: Complex[Array, "event trace time"], line: Complex[Array, "event period"]
) -> Float[Array, "event trace time 2"]:
    """`axial` relative to the phase of the pleura's echo in `line`, with its magnitude square-rooted."""
    echo = jnp.sum(line * _power(line), axis=1)[:, None, None]
    turned = axial * jnp.conj(echo) / (jnp.abs(echo) + 1e-20) / (_power(axial) + _FLOOR) ** 0.25
    return jnp.stack([turned.real, turned.imag], axis=-1)


def _aligned(beams: Beams, pleura: Float[np.ndarray, " event"], lead_periods: int) -> Beams:
    """Shift each event in time, so that the pleura's echo lines up at `lead_periods`.

    The window follows the segmentation, whose small errors are undone first. The delays that replace it are
    smooth, so the surface's real roughness stays in the echoes. Delays are in periods.
    """
    spectra, events, periods = jnp.fft.fft(beams), np.arange(len(beams)), np.arange(PERIODS) - lead_periods

    def advanced(delays: Array | np.ndarray) -> Array:
        turns = jax.lax.optimization_barrier(jnp.exp(2j * np.pi * delays[:, None] * FREQUENCIES[None]))
        return jnp.fft.ifft(spectra * turns[:, None, None])

    line = np.vander(events, 2)
    to_straight_line = (line @ np.linalg.pinv(line) - np.eye(len(events))).astype(np.float32)
    straightening = 2 * to_straight_line @ (pleura - pleura[0])
    near = np.abs(periods) <= _ECHO_PERIODS
    echo = advanced(straightening)[..., near]

    phase_steps = (echo[1:] * echo[:-1].conj()).sum(axis=(1, 2, 3))
    smoothing = np.exp(-(np.subtract.outer(events[1:], events[1:]) ** 2) / (2 * _SMOOTHING_EVENTS**2))
    smooth_steps = jnp.angle(smoothing.astype(np.float32) @ phase_steps)
    radians_a_period = 2 * np.pi + jnp.angle((echo[..., 1:] * echo[..., :-1].conj()).sum())
    drift = -jnp.cumsum(jnp.pad(smooth_steps, (1, 0))) / radians_a_period

    peak_weights = _power(echo).mean(axis=(0, 1, 2)) ** 2 + 1e-20
    peak_time = peak_weights @ periods[near] / peak_weights.sum()
    return advanced(straightening + drift - drift.mean() + peak_time)


def difference(values: Array, order: int, lag: int) -> Array:
    """A finite difference along the events, scaled so that white noise keeps its level. Edges repeat."""
    for _ in range(order):
        values = values[lag:] - values[:-lag]
    ends = [(order * lag // 2, (order * lag + 1) // 2)] + [(0, 0)] * (values.ndim - 1)
    return jnp.pad(values, ends, "edge") / comb(2 * order, order) ** 0.5


def _power(signal: ArrayLike) -> Array:
    return jnp.real(signal) ** 2 + jnp.imag(signal) ** 2


def complex_einsum(subscripts: str, signal: ArrayLike, weights: ArrayLike) -> Array:
    """A complex `einsum` made of real ones, which a CPU does several times faster."""
    inputs, output = subscripts.split("->")
    both = jnp.stack([jnp.real(weights), jnp.imag(weights)], axis=-1)
    real, imaginary = (
        jnp.einsum(f"{inputs}z->z{output}", part(signal), both) for part in (jnp.real, jnp.imag)
    )
    return jax.lax.complex(real[0] - imaginary[1], real[1] + imaginary[0])


def _steering(window: EchoWindow, settings: FeatureSettings) -> Complex[Array, "trace channel beam"]:
    channels = window.echoes.shape[2]
    places = window.aperture.mean() * ((np.arange(channels, dtype=np.float32) + 0.5) / channels - 0.5)
    sines = (places / jnp.hypot(places, window.pleura.mean())).reshape(settings.traces, -1, 1)
    if settings.beam_unit == "widths":
        sines *= (channels - 1) / channels / jnp.ptp(sines)
    return jnp.exp(-2j * np.pi * sines * np.array([[settings.beams]], np.float32)) / sines.shape[1]


def _band_responses(bands: int) -> Float[np.ndarray, "frequency band"]:
    place = np.interp(FREQUENCIES, _BAND, (0, bands - 1))
    return np.cos(np.pi / 2 * np.clip(place[:, None] - np.arange(bands), -1, 1)).astype(np.float32) ** 2


def _band_filters(settings: FeatureSettings) -> Complex[np.ndarray, "period time band"]:
    """From one sample a period to `samples` of the analytic signal, in bands that add up to the whole."""
    responses = _band_responses(settings.bands)
    lags = np.arange(settings.samples) * PERIODS / settings.samples - np.arange(PERIODS)[:, None]
    return (np.exp(2j * np.pi * lags[..., None] * FREQUENCIES) @ responses / PERIODS).astype(np.complex64)
