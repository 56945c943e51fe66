"""Random changes to training examples that must not change the answer. They run on the host."""

from dataclasses import dataclass, field

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from lusjax.aeration.receive_chain import Echoes, ReceiveChains, receive
from lusjax.aeration.window import FREQUENCIES, PERIODS, EchoWindow, power_profile
from lusjax.errors import SettingsError


@dataclass(frozen=True)
class Augmentation:
    """The most of each change. Each example draws its own amounts.

    Attributes:
        share: Of the examples, which are distorted and masked. That buries the faint differences between
            events that tell of high aeration, so the others get only noise.
        masked_time: The share of the input that is zeroed from its start: 200 of the paper's 1822 samples.
        masked_traces: The share of the traces that are zeroed: 2000 of the paper's 8192.
        snr_db: The range of the pleural echo's power over white noise, on one channel.
        delay_periods: An error of the window's place.
        aberration_periods: Root mean square of a smooth delay across the aperture.
        tilt_db: The gain at 1.5 times the centre frequency over that at half of it.
        receive_chains: Undeclared hardware. By default there is none.
    """

    share: float = 0.2
    masked_time: float = 0.11
    masked_traces: float = 0.244
    snr_db: tuple[float, float] = (15.0, 75.0)
    delay_periods: float = 0.7
    aberration_periods: float = 0.04
    tilt_db: float = 4.0
    receive_chains: ReceiveChains = field(default_factory=ReceiveChains)

    def __post_init__(self) -> None:
        SettingsError.unless(0 <= self.share <= 1, "share must be from 0 to 1")
        for name in ("masked_time", "masked_traces"):
            SettingsError.unless(0 <= getattr(self, name) <= 0.5, f"{name} must be from 0 to 0.5")
        for name in ("delay_periods", "aberration_periods", "tilt_db"):
            SettingsError.unless(0 <= getattr(self, name) <= 20, f"{name} must be from 0 to 20")
        SettingsError.unless(
            0 <= self.snr_db[0] <= self.snr_db[1] <= 200, "snr_db must be [low, high], from 0 to 200"
        )


def mask(echoes: Echoes, settings: Augmentation, rng: np.random.Generator) -> Echoes:
    """The paper's temporal and element masking."""
    events, periods, channels = echoes.shape
    traces = np.ones(events * channels, np.float32)
    traces[
        rng.choice(traces.size, rng.integers(int(settings.masked_traces * traces.size) + 1), replace=False)
    ] = 0
    masked = echoes * traces.reshape(events, 1, channels)
    masked[:, : rng.integers(int(settings.masked_time * periods) + 1)] = 0
    return masked


def add_noise(echoes: Echoes, snr_db: float, rng: np.random.Generator) -> Echoes:
    """White Gaussian noise, `snr_db` under the pleura's echo.

    Each event reads one short draw from a place of its own, since fresh draws cost more than the network.
    """
    size, level = echoes[0].size, np.sqrt(power_profile(echoes).max() / 2) * 10 ** (-snr_db / 20)
    draw = (np.float32(level) * rng.standard_normal(4 * size, np.float32)).view(np.complex64)
    starts = rng.choice(size, len(echoes), replace=False)
    return echoes + sliding_window_view(draw, size)[starts].reshape(echoes.shape)


def distort(echoes: Echoes, settings: Augmentation, rng: np.random.Generator) -> Echoes:
    """Delay, aberrate and tilt the spectrum."""
    channels = echoes.shape[2]
    screen = ndimage.gaussian_filter1d(rng.standard_normal(channels), channels / 10)
    delays = settings.aberration_periods * rng.random() * (screen - screen.mean()) / screen.std()
    delays += settings.delay_periods * rng.uniform(-1, 1)
    gains = 10 ** (settings.tilt_db * rng.uniform(-1, 1) * (FREQUENCIES - 1) / 20)
    phases = (-2 * np.pi * np.outer(FREQUENCIES, delays)).astype(np.float32)
    response = gains[:, None].astype(np.float32) * (np.cos(phases) + 1j * np.sin(phases))
    return fft.ifft(fft.fft(echoes, PERIODS, axis=1) * response, axis=1, overwrite_x=True)


def augment_window(window: EchoWindow, settings: Augmentation, rng: np.random.Generator) -> EchoWindow:
    """Add noise and, to the settings' shares of the windows, a receive chain, distortions and masks."""
    chains, snr_db = settings.receive_chains, rng.uniform(*settings.snr_db)
    if not chains.share or rng.random() >= chains.share:
        echoes = add_noise(window.echoes, snr_db, rng)
    elif rng.random() < 0.5:
        echoes = add_noise(receive(window, chains, rng), snr_db, rng)
    else:
        echoes = receive(window._replace(echoes=add_noise(window.echoes, snr_db, rng)), chains, rng)
    if rng.random() < settings.share:
        echoes = mask(distort(echoes, settings, rng), settings, rng)
    return window._replace(echoes=echoes)


def mirror(window: EchoWindow) -> EchoWindow:
    """The window of the same lung, with left and right exchanged."""
    flipped = window.take(slice(None, None, -1))
    return flipped._replace(echoes=flipped.echoes[:, :, ::-1])
