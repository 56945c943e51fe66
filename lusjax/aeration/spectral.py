"""A Fourier neural operator along time: one spectral layer on the echoes, and more on their features."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lusjax.aeration.features import Beams, FeatureSettings, complex_einsum, difference, levels
from lusjax.aeration.window import FREQUENCIES, PERIODS
from lusjax.errors import SettingsError

Signals = Float[Array, "*trace time channel"]

_KNOTS = np.linspace(0.6, 1.4, 6)  # in centre frequencies. The weights are interpolated between them


def fourier_basis(samples: int, modes: int) -> Float[np.ndarray, "2 mode time"]:
    """The real and imaginary parts of the first `modes` rows of the Fourier transform, over `samples`.

    For a few modes, a product with this is quicker than an FFT.
    """
    SettingsError.unless(
        modes <= (samples + 1) // 2, f"{samples} samples hold {(samples + 1) // 2} modes, not {modes}"
    )
    phases = 2 * np.pi * np.outer(np.arange(modes), np.arange(samples)) / samples
    return np.stack([np.cos(phases), -np.sin(phases)]).astype(np.float32)


class SpectralLayer(nn.Module):
    """Mix the channels with a complex matrix for each of the lowest `modes` frequencies, and drop the rest.

    It is a circular convolution over the whole signal. The same weights serve any number of samples.

    >>> layer, signals = SpectralLayer(channels=4, modes=8), jnp.ones((5, 64, 2))
    >>> layer.apply(layer.init(jax.random.key(0), signals), signals).shape
    (5, 64, 4)
    """

    channels: int
    modes: int

    @nn.compact
    def __call__(self, signals: Signals) -> Signals:
        *traces, samples, channels = signals.shape
        start = nn.initializers.normal(0.5 / channels**0.5)
        real, imaginary = self.param("kernel", start, (2, self.modes, channels, self.channels))
        kernel = jnp.stack([jnp.stack([real, imaginary], 2), jnp.stack([-imaginary, real], 2)], 1)
        basis = fourier_basis(samples, self.modes)
        spectra = jnp.einsum("pmt,ntc->mnpc", basis / samples, signals.reshape(-1, samples, channels))
        mixed = jnp.einsum("mnpc,mpcqd->mnqd", spectra, kernel)
        both_signs = np.where(np.arange(self.modes) > 0, 2, 1).astype(np.float32)[:, None]
        return jnp.einsum("qmt,mnqd->ntd", basis * both_signs, mixed).reshape(*traces, samples, -1)


class EchoFilters(nn.Module):
    """Learnt filters of the beams and of their differences between events: a complex matrix a frequency.

    The output is each filter's log power, on the same scale as the fixed features.
    """

    filters: int
    settings: FeatureSettings

    @nn.compact
    def __call__(self, beams: Beams) -> Float[Array, "event trace time filter"]:
        spectra = jnp.fft.fft(beams)
        spectra = jnp.concatenate([spectra, difference(spectra, 1, 1), difference(spectra, 2, 1)], axis=2)
        inputs, samples = spectra.shape[2], self.settings.samples
        start = nn.initializers.normal(inputs**-0.5)
        parts = self.param("kernel", start, (2, len(_KNOTS), inputs, self.filters))
        blend = np.stack([np.interp(FREQUENCIES, _KNOTS, knot) for knot in np.eye(len(_KNOTS))], axis=1)
        kernel = jax.lax.complex(*jnp.einsum("fn,znbk->zfbk", blend.astype(np.float32), parts))
        mixed = complex_einsum("egbf,fbk->egkf", spectra, kernel)
        to_time = np.exp(2j * np.pi * np.outer(FREQUENCIES, np.arange(samples) * PERIODS / samples)) / PERIODS
        echoes = complex_einsum("egkf,ft->egtk", mixed, to_time.astype(np.complex64))
        return levels(echoes.real**2 + echoes.imag**2, self.settings)


class TemporalFNO(nn.Module):
    """Each trace to one vector: a lift, `layers` spectral layers, then the lowest modes of the result.

    Each mode is given as its magnitude, which a delay does not change, and with its phase.
    """

    channels: int
    modes: int
    layers: int
    output_modes: int

    @nn.compact
    def __call__(self, signals: Signals) -> Float[Array, "*trace feature"]:
        x = nn.Dense(self.channels)(signals)
        for _ in range(self.layers):
            x = nn.relu(SpectralLayer(self.channels, self.modes)(x) + nn.Dense(self.channels)(x))
        samples = x.shape[-2]
        real, imaginary = jnp.einsum(
            "pmt,...tc->p...mc", fourier_basis(samples, self.output_modes) / samples, x
        )
        magnitude = jnp.sqrt(real**2 + imaginary**2 + 1e-6)
        return jnp.concatenate([magnitude, real, imaginary], axis=-1).reshape(*x.shape[:-2], -1)
