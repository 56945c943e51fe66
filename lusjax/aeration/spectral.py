"""A Fourier neural operator along time."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lusjax.errors import SettingsError

Signals = Float[Array, "*trace time channel"]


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

    >>> import jax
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
