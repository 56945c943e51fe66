"""Random changes to training examples that must not change the answer. They run on the device."""

from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Inexact
from scipy import ndimage

from lusjax.aeration.receive_chain import ReceiveChains, chain_gains, chain_response, uniform_draws
from lusjax.aeration.window import FREQUENCIES, EchoWindow
from lusjax.errors import SettingsError
from lusjax.settings import changed_default

Traces = Inexact[Array, "event time channel"]


@dataclass(frozen=True)
class Augmentation:
    """The upper limit of each random change. Each example draws its own amounts.

    Attributes:
        share: The share of the examples that are distorted and masked. The rest are spared, because both hide
            the faint differences between events that mark a well-aerated lung.
        masked_time: The share of the input that is zeroed from its start: 200 of the paper's 1822 samples.
        masked_traces: The share of the traces that are zeroed: 2000 of the paper's 8192.
        snr_db: The range of the signal-to-noise ratio: the pleura's echo over white noise, on one channel.
        delay_periods: The largest error in the window's timing.
        aberration_periods: Root mean square of a smooth delay across the aperture.
        tilt_db: The spectrum's tilt: the gain at 1.5 times the centre frequency over that at 0.5 times it.
        receive_chains: Filters and faults of a scanner that its files do not declare.
        hidden_elevation: The share of the examples whose probe's height and lens the network is not told.
    """

    share: float = changed_default(0.25, formerly=0.2)
    masked_time: float = changed_default(0.0, formerly=0.11)
    masked_traces: float = changed_default(0.0, formerly=0.244)
    snr_db: tuple[float, float] = changed_default((22.0, 90.0), formerly=(15.0, 75.0))
    delay_periods: float = 0.7
    aberration_periods: float = 0.04
    tilt_db: float = 4.0
    receive_chains: ReceiveChains = field(default_factory=ReceiveChains)
    hidden_elevation: float = 0.25

    def __post_init__(self) -> None:
        for name in ("share", "hidden_elevation"):
            SettingsError.unless(0 <= getattr(self, name) <= 1, f"{name} must be from 0 to 1")
        for name in ("masked_time", "masked_traces"):
            SettingsError.unless(0 <= getattr(self, name) <= 0.5, f"{name} must be from 0 to 0.5")
        for name in ("delay_periods", "aberration_periods", "tilt_db"):
            SettingsError.unless(0 <= getattr(self, name) <= 20, f"{name} must be from 0 to 20")
        SettingsError.unless(
            0 <= self.snr_db[0] <= self.snr_db[1] <= 200, "snr_db must be [low, high], from 0 to 200"
        )


def mask(traces: Traces, settings: Augmentation, key: Array) -> Traces:
    """The paper's temporal and element masking."""
    events, times, channels = traces.shape
    amounts_key, order_key = jax.random.split(key)
    most = int(settings.masked_time * times), int(settings.masked_traces * events * channels)
    early, silent = jnp.floor(uniform_draws(amounts_key, *((0, count + 1) for count in most)))
    kept = (np.arange(times) >= early)[None, :, None]
    if settings.masked_traces:
        kept &= jax.random.permutation(order_key, events * channels).reshape(events, 1, channels) >= silent
    return jnp.where(kept, traces, 0)


def white_noise(traces: Traces, snr_db: float | Array, key: Array) -> Traces:
    """Gaussian noise, `snr_db` under the pleura's echo."""
    return _peak(traces) * 10 ** (-snr_db / 20) * jax.random.normal(key, traces.shape, traces.dtype)


def distortion(channels: int, settings: Augmentation, key: Array) -> Complex[Array, "frequency channel"]:
    """The frequency response of a random delay, aberration and spectral tilt."""
    amounts_key, screen_key = jax.random.split(key)
    aberration, delay, tilt = uniform_draws(amounts_key, (0, 1), (-1, 1), (-1, 1))
    smoothing = ndimage.gaussian_filter1d(np.eye(channels, dtype=np.float32), channels / 10, axis=0)
    screen = smoothing @ jax.random.normal(screen_key, (channels,))
    delays = settings.aberration_periods * aberration * (screen - screen.mean()) / (screen.std() + 1e-12)
    delays += settings.delay_periods * delay
    gains = 10 ** (settings.tilt_db * tilt * (FREQUENCIES - 1) / 20)
    return gains[:, None] * jnp.exp(-2j * np.pi * jnp.outer(FREQUENCIES, delays))


def augment_window(window: EchoWindow, settings: Augmentation, key: Array) -> EchoWindow:
    """Add noise and, to the settings' shares of the windows, a receive chain, distortions and masks.

    A whole record gets only the noise and the masks, as in the paper.
    """
    amounts_key, noise_key, response_key, gains_key, distortion_key, mask_key = jax.random.split(key, 6)
    snr_db, *chances = uniform_draws(amounts_key, settings.snr_db, *[(0, 1)] * 4)
    chains = settings.receive_chains
    odds = chains.share, 0.5, settings.share, settings.hidden_elevation
    chained, noise_after_chain, distorted, hidden = jnp.array(chances) < np.array(odds)

    def masked(traces: Traces) -> Traces:
        return jnp.where(distorted, mask(traces, settings, mask_key), traces)

    echoes = jnp.asarray(window.echoes)
    noise, noise_after_chain = white_noise(echoes, snr_db, noise_key), chained & noise_after_chain
    response = jnp.where(distorted, distortion(echoes.shape[2], settings, distortion_key), 1)
    response *= jnp.where(chained, chain_response(chains, response_key), 1)[:, None]
    spectra = jnp.fft.fft(echoes + jnp.where(noise_after_chain, 0, noise), axis=1)
    received = jnp.fft.ifft(spectra * response[None], axis=1)
    received *= jnp.where(chained, chain_gains(window, chains, gains_key), 1)
    # The chain has changed the echo's level, and noise that follows it keeps its ratio to that.
    received += jnp.where(noise_after_chain, noise * _peak(received) / _peak(echoes), 0)

    window = window._replace(echoes=masked(received))  # type: ignore[arg-type]
    if window.record is not None:
        window = window._replace(record=masked(window.record + white_noise(window.record, snr_db, noise_key)))
    if window.height is not None:
        window = window._replace(height=~hidden * window.height, lens=~hidden * window.lens)
    return window


def mirror(window: EchoWindow) -> EchoWindow:
    """The window of the same lung, with left and right exchanged."""
    flipped = window.take(slice(None, None, -1))
    record = None if flipped.record is None else flipped.record[:, :, ::-1]
    return flipped._replace(echoes=flipped.echoes[:, :, ::-1], record=record)


def _peak(traces: Traces) -> Array:
    """The root mean square of the strongest echo, which is the pleura's."""
    return jnp.sqrt((jnp.real(traces) ** 2 + jnp.imag(traces) ** 2).mean(axis=(0, 2)).max() + 1e-30)
