"""The paper's temporal operator, of its section 4.3. It reads the whole record, without our features."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lusjax.aeration.spectral import TemporalFNO
from lusjax.aeration.window import SAMPLES_A_WAVELENGTH, EchoWindow
from lusjax.devices import on_cpu

_ACCELERATOR_EVENTS = 32  # that are read at once
_RANGE = 1e3  # amplitudes within 60 dB of the strongest are log-compressed, as in a B-mode


class RecordOperator(nn.Module):
    """Each trace of a window's whole record to `features` numbers, by a `TemporalFNO`.

    Attributes:
        segmentation: Each sample is also told whether it lies in the chest wall.
    """

    channels: int
    modes: int
    layers: int
    output_modes: int
    features: int
    segmentation: bool

    @nn.compact
    def __call__(self, window: EchoWindow) -> Float[Array, "channel event feature"]:
        def read_events(operator: TemporalFNO, _: None, rf: Array, pleura: Array) -> tuple[None, Array]:
            inputs = jax.vmap(trace_inputs)(rf.swapaxes(1, 2), pleura if self.segmentation else None)
            return None, operator(inputs)

        # Events are read a few at a time and recomputed for the gradient, since one layer of the paper's
        # whole scan takes 2 GB.
        read_all = nn.scan(nn.remat(read_events), variable_broadcast="params", split_rngs={"params": False})
        record, events = window.record / (jnp.abs(window.record).max() + 1e-30), len(window.record)
        at_once = 1 if on_cpu() else math.gcd(events, _ACCELERATOR_EVENTS)
        groups = (each.reshape(-1, at_once, *each.shape[1:]) for each in (record, jnp.asarray(window.pleura)))
        operator = TemporalFNO(self.channels, self.modes, self.layers, self.output_modes)
        _, traces = read_all(operator, None, *groups)
        return nn.Dense(self.features)(traces.reshape(events, *traces.shape[2:])).swapaxes(0, 1)


def trace_inputs(rf: Float[Array, "trace time"], pleura: Array | None) -> Float[Array, "trace time input"]:
    """RF with a peak of 1, the magnitude and phase of its Fourier transform (Eqs. 15 and 16), and the wall.

    The transform is taken at as many frequencies as there are times, so that one operator reads them all.
    The phase is given as its cosine and sine. `pleura` is in wavelengths.
    """
    samples = rf.shape[1]
    spectra = jnp.fft.rfft(rf, 2 * samples)[:, :samples]
    magnitude = jnp.sqrt(spectra.real**2 + spectra.imag**2 + _RANGE**-2)
    inputs = [_compressed(rf), _compressed(magnitude), spectra.real / magnitude, spectra.imag / magnitude]
    if pleura is not None:
        wall = jnp.clip(SAMPLES_A_WAVELENGTH * pleura - np.arange(samples), 0, 1)
        inputs.append(jnp.broadcast_to(wall, rf.shape))
    return jnp.stack(inputs, axis=-1)


def _compressed(values: Array) -> Array:
    return 2 * jnp.arcsinh(_RANGE * values) / np.log(2 * _RANGE)
