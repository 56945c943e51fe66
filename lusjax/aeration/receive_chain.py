"""Random filters and faults of a receiver, which no file declares. LUNA is trained to ignore them."""

from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr
from jaxtyping import Array, Complex

from lusjax.aeration.window import FREQUENCIES, PERIODS, EchoWindow
from lusjax.errors import SettingsError
from lusjax.settings import Share, between, changed_default, checked

_EDGE_WIDTHS = 0.04, 0.15  # of a filter's edges, in multiples of the centre frequency
_MOST_ELEMENTS = 256  # of an aperture. A wider one's errors are drawn for groups of elements


@checked
class ReceiveChains:
    """The upper limit of each random change. Frequencies are in multiples of the centre frequency.

    Attributes:
        share: The share of the examples that pass through a receive chain.
        low_edge, high_edge: The ranges of a band-pass filter's edges at -6 dB.
        response_db: The transducer's gain at 1.5 over its gain at 0.5, of either sign.
        extra_cycles: How much longer the pulse is than its scan says.
        dispersion_periods: The delay at 1.5 minus the delay at 0.5, of either sign.
        depth_gain_db: The rise in gain from the window's start to its end.
        element_gain_db, element_delay_periods: Root mean squares of each element's own error.
        dead_share: The share of the elements that are dead.
    """

    share: Share = changed_default(0.5, formerly=0.0)
    low_edge: tuple[float, float] = (0.4, 0.85)
    high_edge: tuple[float, float] = (1.15, 1.6)
    response_db: Annotated[float, between(0, 40)] = 15.0
    extra_cycles: Annotated[float, between(0, 4)] = 1.5
    dispersion_periods: Annotated[float, between(0, 4)] = changed_default(3.0, formerly=1.0)
    depth_gain_db: Annotated[float, between(0, 40)] = changed_default(5.0, formerly=10.0)
    element_gain_db: Annotated[float, between(0, 6)] = 1.5
    element_delay_periods: Annotated[float, between(0, 0.25)] = 0.04
    dead_share: Annotated[float, between(0, 0.25)] = 0.08

    def __post_init__(self) -> None:
        SettingsError.unless(
            0 <= self.low_edge[0] <= self.low_edge[1] < 1 < self.high_edge[0] <= self.high_edge[1],
            "low_edge and high_edge must each be [low, high], below and above 1",
        )


def chain_response(chains: ReceiveChains, key: Array) -> Complex[Array, " frequency"]:
    """The response of a random filter, transducer and longer pulse together. None of them moves the echo."""
    ranges = chains.low_edge, chains.high_edge, _EDGE_WIDTHS, _EDGE_WIDTHS, (-1, 1), (0, 1), (-1, 1)
    low, high, low_width, high_width, slope, longer, dispersed = uniform_draws(key, *ranges)
    offsets = FREQUENCIES - 1
    band = ndtr((FREQUENCIES - low) / low_width) * ndtr((high - FREQUENCIES) / high_width)
    transducer = 10 ** (chains.response_db * slope * offsets / 20)
    pulse = jnp.sinc(chains.extra_cycles * longer * offsets)
    dispersion = jnp.exp(-1j * np.pi * chains.dispersion_periods * dispersed * offsets**2)
    return band * transducer * pulse * dispersion


def chain_gains(
    window: EchoWindow, chains: ReceiveChains, key: Array
) -> Complex[Array, "event period channel"]:
    """Random errors of the aperture's elements, and gain for depth. A channel may be several elements."""
    events, _, channels = window.echoes.shape
    amounts_key, errors_key, deaths_key = jax.random.split(key, 3)
    uneven, delayed, dying, deepening = jax.random.uniform(amounts_key, (4,))
    gain_db, delays = jax.random.normal(errors_key, (2, events + _MOST_ELEMENTS))
    alive = jax.random.uniform(deaths_key, gain_db.shape) >= chains.dead_share * dying**2
    elements = alive * 10 ** (chains.element_gain_db * uneven * gain_db / 20)
    elements *= jnp.exp(-2j * np.pi * chains.element_delay_periods * delayed * delays)

    aperture = jnp.clip(jnp.round(window.aperture[0] / window.spacing[0]), 1, _MOST_ELEMENTS)
    edges, starts = np.arange(channels + 1)[None] * aperture / channels, np.arange(_MOST_ELEMENTS)[:, None]
    overlaps = jnp.maximum(jnp.minimum(edges[:, 1:], starts + 1) - jnp.maximum(edges[:, :-1], starts), 0)
    # The aperture steps on by one element, so an element's error moves through the channels.
    errors = elements[np.arange(events)[:, None] + starts.T] @ overlaps * channels / aperture
    depth_gain = 10 ** (chains.depth_gain_db * deepening * np.linspace(0, 1, PERIODS) / 20)
    return errors[:, None] * depth_gain[None, :, None]


def uniform_draws(key: Array, *ranges: tuple[float, float]) -> Array:
    """One from each range. A single draw of many compiles far sooner than many draws."""
    low, high = np.array(ranges, np.float32).T
    return jax.random.uniform(key, low.shape, minval=low, maxval=high)
