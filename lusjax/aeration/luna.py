"""LUNA: a window of channel data to the odds of air under the pleura."""

from dataclasses import dataclass, field
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from lusjax.aeration.features import (
    FeatureSettings,
    segmentation_features,
    shares,
    time_features,
    trace_features,
)
from lusjax.aeration.sequence import LEAST_EVENTS
from lusjax.aeration.spectral import TemporalFNO, fourier_basis
from lusjax.aeration.unet import Precision, UNet, check_widths
from lusjax.aeration.window import PERIODS, EchoWindow
from lusjax.errors import SettingsError, check_setting_ranges
from lusjax.normalisation import BatchMean, BatchNorm
from lusjax.scan import Truth

ZOOM = 2  # pixels of the map for each event, and for each row of the UNet

Map = Float[Array, "below x"]


@dataclass(frozen=True)
class LunaSettings:
    """The network's size.

    Attributes:
        events: How many events it sees at once. A wider scan is covered by overlapping tiles.
        lead_periods: How long before the pleura's echo the window starts.
        segmentation: Without it, the window follows the transmit focus.
        channels, modes, layers, output_modes: The `TemporalFNO`'s. With no layers, there is no operator.
        rows: Of the UNet's plane, whose columns are the events. The traces share them equally.
        down, up, precision: The `UNet`'s.
    """

    events: int = 16
    lead_periods: int = 8
    segmentation: bool = True
    features: FeatureSettings = field(default_factory=FeatureSettings)
    channels: int = 24
    modes: int = 8
    layers: int = 2
    output_modes: int = 4
    rows: int = 4
    down: tuple[int, ...] = (12, 16)
    up: tuple[int, ...] = (12,)
    precision: Precision = "float32"

    def __post_init__(self) -> None:
        check_widths(self.down, self.up)
        SettingsError.unless(self.events >= LEAST_EVENTS, f"events must be at least {LEAST_EVENTS}")
        SettingsError.unless(
            4 <= self.lead_periods <= PERIODS // 2, f"lead_periods must be from 4 to {PERIODS // 2}"
        )
        SettingsError.unless(
            min(self.channels, self.modes, self.output_modes) >= 1, "channels and modes must be at least 1"
        )
        check_setting_ranges(self, channels=(1, 1024), layers=(0, 64), rows=(1, 1024), events=(1, 4096))
        SettingsError.unless(
            self.rows >= 1 and self.rows % self.features.traces == 0, "rows must be a multiple of traces"
        )
        fourier_basis(len(self.features.pooling), max(self.modes, self.output_modes))


class Luna(nn.Module):
    """The temporal operator on each trace, joined with the segmentation, then the spatial UNet.

    Attributes:
        own: A network in place of all that, which is called as this one is. Its map may have any size, and is
            resized. Of the settings, only `events`, `lead_periods`, `segmentation` and `rows` then count.
    """

    settings: LunaSettings
    own: nn.Module | None = None

    @nn.compact
    def __call__(self, window: EchoWindow, batch_mean: BatchMean | None = None) -> Map:
        """The logit of air at each pixel of the band under the flattened pleura."""
        size = self.settings
        if self.own is not None:
            logits = self.own(window, batch_mean)
            SettingsError.unless(
                jnp.ndim(logits) == 2,
                f"the network gives {jnp.shape(logits)}; it must give [below, x] logits",
            )
            return jax.image.resize(logits, (ZOOM * size.rows, ZOOM * len(window.echoes)), "linear")
        operator = TemporalFNO(size.channels, size.modes, size.layers, size.output_modes)
        signals = trace_features(window, size.features, size.lead_periods)
        context = [time_features(size.features, size.lead_periods)]
        if size.segmentation:
            context.append(segmentation_features(window)[:, None, None])
        context = [jnp.broadcast_to(part, (*signals.shape[:-1], part.shape[-1])) for part in context]
        traces = operator(jnp.concatenate([signals, *context], axis=-1))
        events, share = len(traces), size.rows // size.features.traces
        plane = nn.Dense(share * size.channels)(traces).reshape(events, size.rows, -1).swapaxes(0, 1)
        if size.segmentation:
            plane = jnp.concatenate([plane, jnp.tile(segmentation_features(window), (size.rows, 1, 1))], -1)
        plane = UNet(size.down, size.up, size.precision)(plane, batch_mean)
        plane = nn.ConvTranspose(size.up[-1], (ZOOM, ZOOM), (ZOOM, ZOOM), use_bias=False)(plane)
        return nn.Dense(1)(nn.relu(BatchNorm()(plane, batch_mean)))[..., 0]

    def initial_variables(self, key: Array, channels: int | None = None) -> dict:
        """Only a network of one's own may depend on the number of `channels`."""
        features, events = self.settings.features, self.settings.events
        echoes = np.ones((events, PERIODS, channels or features.traces * features.parts), np.complex64)
        return jax.jit(self.init)(key, EchoWindow(echoes, *np.ones((3, events), np.float32)))


def tiles(events: int, width: int) -> Int[np.ndarray, "tile event"]:
    """Runs of `width` events that cover a scan and overlap by half or more. A narrower scan is one tile."""
    width = min(width, events)
    starts = np.linspace(0, events - width, 1 + -(-2 * (events - width) // width))
    return np.rint(starts).astype(int)[:, None] + np.arange(width)


@partial(jax.jit, static_argnums=0)
def air_logits(network: Luna, variables: dict, window: EchoWindow) -> Map:
    """The map of a scan of any width, blended from tiles like those that the network was trained on."""
    events = len(window.echoes)
    index = tiles(events, network.settings.events)
    logits = jax.vmap(lambda tile: jnp.asarray(network.apply(variables, tile)))(window.take(index))
    columns = ZOOM * index[:, :1] + np.arange(logits.shape[2])
    weights = np.tile(np.hanning(logits.shape[2] + 2)[1:-1], (len(index), 1))
    weights = (weights / np.bincount(columns.ravel(), weights.ravel())[columns]).astype(np.float32)
    blank = jnp.zeros((logits.shape[1], ZOOM * events))
    return blank.at[:, columns].add(logits.swapaxes(0, 1) * weights[None])


def true_map(truth: Truth, settings: LunaSettings, events: int) -> Float[np.ndarray, "below x"]:
    """The share of air in each pixel of LUNA's map."""
    rows, columns = truth.aeration_map.shape
    return (
        shares(ZOOM * settings.rows, rows) @ truth.aeration_map @ shares(ZOOM * events, columns).T
    ).astype(np.float32)
