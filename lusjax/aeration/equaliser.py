"""Removing the scanner's frequency response from a window, with the pleura's echo as the reference.

The pulse, the transducer, the wall's attenuation and the receiver's filters multiply every echo's spectrum
alike. A lung reflects nearly all sound at every frequency, so the spectrum of its surface's echo measures
that product. Dividing by it leaves only how the lung spreads each frequency over time, receivers and events.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float

from lusjax.aeration.window import FREQUENCIES, PERIODS

_GATE_PERIODS = -8, -4, 8, 14  # after the pleura's echo: where the gate opens, is open, closes and is shut
_WEAKEST_DB = 35.0  # frequencies this far under the strongest may be noise, and are not amplified
_PULSE_BAND = 0.5, 0.65, 1.25, 1.48  # the corners of the spectrum that every echo is given
PULSE = np.sin(np.pi / 2 * np.interp(FREQUENCIES, _PULSE_BAND, (0, 1, 1, 0))).astype(np.float32) ** 2


def equalise(
    echoes: Complex[Array, "event period channel"], lead_periods: int
) -> tuple[Complex[Array, "event period channel"], Float[Array, " frequency"]]:
    """The echoes as a standard short pulse would give them, and how fully each frequency was restored.

    The pleura's echo then peaks `lead_periods` into the window.
    """
    traces = jnp.swapaxes(echoes, 1, 2)
    gate = np.interp(np.arange(PERIODS) - lead_periods, _GATE_PERIODS, (0, 1, 1, 0)).astype(np.float32)
    surface = jnp.fft.fft(traces * gate[None, None]).reshape(-1, PERIODS)

    power = (surface.real**2 + surface.imag**2).mean(axis=0)
    strongest = power.max() + 1e-30
    power, floor = power / strongest, 10 ** (-_WEAKEST_DB / 10)
    # The step in phase from one frequency to the next is the same on every trace, whatever its own phase.
    steps = (surface * jnp.roll(surface, 1, axis=1).conj()).mean(axis=0) / strongest
    phase = jnp.fft.ifftshift(jnp.cumsum(jnp.angle(jnp.fft.fftshift(steps) + 1e-12)))
    phase += 2 * np.pi * lead_periods * (FREQUENCIES - 1)

    gain = PULSE * jnp.sqrt(power + 1e-12) / (power + floor) / jnp.sqrt(strongest)
    response = jax.lax.optimization_barrier(gain * jnp.exp(-1j * phase))  # or XLA works it out for each trace
    return jnp.fft.ifft(jnp.fft.fft(traces) * response[None, None]).swapaxes(1, 2), power / (power + floor)
