"""LUNA: a window of channel data to the odds of air under the pleura."""

from collections.abc import Iterable, Iterator
from dataclasses import field
from functools import partial
from itertools import chain, islice, tee
from operator import itemgetter
from typing import Annotated, Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from lusjax.aeration.features import (
    FeatureSettings,
    Traces,
    elevation_features,
    probe_features,
    segmentation_features,
    time_features,
    trace_features,
)
from lusjax.aeration.record import RecordOperator
from lusjax.aeration.sequence import LEAST_EVENTS
from lusjax.aeration.spectral import EchoFilters, TemporalFNO, fourier_basis
from lusjax.aeration.unet import Plane, Precision, UNet, check_widths
from lusjax.aeration.window import PERIODS, EchoWindow, shares
from lusjax.compiled import jit
from lusjax.errors import SettingsError
from lusjax.normalisation import BatchMean, BatchNorm
from lusjax.scan import Truth
from lusjax.scan.pytree import is_traced
from lusjax.settings import between, changed_default, checked

ZOOM = 2  # pixels of the map for each event, and for each row of the UNet

_SUMMARY_TIMES = 3
_ELEVATION_CHANNELS = 8
_MOST_LOG_SPREAD = 10.0  # far beyond any interval, and it keeps a wild step's loss finite
_LEAST_SPREAD = (
    0.2  # A floor on each side's spread. Errors are divided by it, so near 0 a small miss would be huge.
)
_SELDOM_ASTRAY = -3.0  # as a logit, so that a network that has learnt little does not refuse every scan
_TILES_AT_ONCE = 4  # of one scan
_VALUES_AT_ONCE = 2**19  # of echoes, in one call of the network on many tiles

Map = Float[Array, "below x"]


class Prediction(NamedTuple):
    """What the network makes of a window. Without `doubt`, all but the logits are constant.

    Attributes:
        logits: The logit of air at each pixel of the band under the flattened pleura.
        spread: How far below and how far above its percent the truth may lie, in multiples of a usual error.
        astray: The logit that the window follows a rib or a bronchus, and not the pleura.
        alveolus: The logarithm of the alveolar size over a usual one. It is only an auxiliary target.
        summary: The means of the input features, used to detect windows unlike the training data.
    """

    logits: Map
    spread: Float[Array, " side"]
    astray: Float[Array, ""]
    alveolus: Float[Array, ""]
    summary: Float[Array, "*tile feature"]


@checked
class LunaSettings:
    """The network's size.

    Attributes:
        events: How many events it sees at once. A wider scan is covered by overlapping tiles.
        lead_periods: How long before the pleura's echo the window starts.
        segmentation: The window follows the segmented pleura. If false, it follows the transmit focus.
        channels, layers: The Fourier neural operator's width and depth. With 0 layers it is left out.
        modes, output_modes: How many Fourier modes each of its layers keeps, and how many it puts out.
        rows: The height of the UNet's input, whose columns are the events. The traces share the rows equally.
        down, up: The UNet's channels at each level, on the way down and on the way up.
        precision: The type of the convolutions. bfloat16 is for GPUs.
        narrowing: On the way up, each level's second convolution halves the channels.
        receivers: The channels are averaged into this many, and the probe's geometry becomes an input, so
            that one network can learn many probes. With 0 it learns a single probe.
        filters: How many filters of the echoes it learns, beside the fixed features.
        doubt: Also learn the likely error, and refuse windows that are not on a pleura or are unlike the
            training data.
        elevation: The scan's dimensions and the probe's height and lens become inputs, and 2-D and 3-D scans
            are calibrated apart. In 3-D, the interval's two sides then get their own sizes.
        members: The size of the ensemble. Each network has its own random start, and they are averaged.
        record_samples: If above 0, the operator reads this many samples of the whole record, from the probe's
            face on, as in the paper. `features`, `filters`, `doubt` and `members` are then ignored.
    """

    events: Annotated[int, between(1, 4096)] = 16
    lead_periods: int = 8
    segmentation: bool = True
    features: FeatureSettings = field(default_factory=FeatureSettings)
    channels: Annotated[int, between(1, 1024)] = changed_default(32, formerly=24)
    modes: int = 8
    layers: Annotated[int, between(0, 64)] = 2
    output_modes: int = 4
    rows: Annotated[int, between(1, 1024)] = 4
    down: tuple[int, ...] = changed_default((16, 24), formerly=(12, 16))
    up: tuple[int, ...] = changed_default((16,), formerly=(12,))
    precision: Precision = "float32"
    receivers: Annotated[int, between(0, 256)] = changed_default(16, formerly=0)
    filters: Annotated[int, between(0, 256)] = changed_default(8, formerly=0)
    doubt: bool = changed_default(True, formerly=False)
    elevation: bool = changed_default(True, formerly=False)
    members: Annotated[int, between(1, 64)] = changed_default(4, formerly=1)
    record_samples: Annotated[int, between(0, 8192)] = 0
    narrowing: bool = False

    def __post_init__(self) -> None:
        check_widths(self.down, self.up)
        SettingsError.unless(self.events >= LEAST_EVENTS, f"events must be at least {LEAST_EVENTS}")
        SettingsError.unless(
            4 <= self.lead_periods <= PERIODS // 2, f"lead_periods must be from 4 to {PERIODS // 2}"
        )
        SettingsError.unless(
            min(self.channels, self.modes, self.output_modes) >= 1, "channels and modes must be at least 1"
        )
        SettingsError.unless(
            self.rows >= 1 and self.rows % self.features.traces == 0, "rows must be a multiple of traces"
        )
        fourier_basis(self.record_samples or len(self.features.pooling), max(self.modes, self.output_modes))


class Luna(nn.Module):
    """The temporal operator on each trace, joined with the segmentation, then the spatial UNet.

    Attributes:
        own: Your own network, which replaces all of that and takes the same arguments. Its map may have any
            size, and is resized. Only `rows` and the settings of the window then apply.
    """

    settings: LunaSettings
    own: nn.Module | None = None

    def __call__(self, window: EchoWindow, batch_mean: BatchMean | None = None) -> Map:
        """The logit of air at each pixel of the band under the flattened pleura."""
        return self.read(window, batch_mean).logits

    @property
    def doubts(self) -> bool:
        """Whether it also predicts its own error, and whether the window is off the pleura."""
        return self.settings.doubt and self.own is None and not self.settings.record_samples

    def read(self, window: EchoWindow, batch_mean: BatchMean | None = None) -> Prediction:
        """The mean of the members' answers."""
        return jax.tree.map(lambda each: each.mean(axis=0), self.read_members(window, batch_mean))

    def read_members(self, window: EchoWindow, batch_mean: BatchMean | None = None) -> Prediction:
        """Each member's answer, along a first axis. The fixed features are worked out once for all."""
        size, fixed = self.settings, None
        if self.own is None and not size.record_samples:
            fixed = trace_features(window, size.features, size.lead_periods)
        if fixed is None or size.members == 1:
            return jax.tree.map(lambda each: each[None], self._member(window, fixed, batch_mean))
        # Unrolled: under `vmap` or in a loop, a CPU takes far longer over a convolution's gradient.
        each_member = nn.scan(
            lambda network, *_: (None, network._member(window, fixed, batch_mean)),
            variable_axes={"params": 0, "batch_stats": 0},
            split_rngs={"params": True},
            length=size.members,
            unroll=size.members,
            check_constancy_invariants=False,
        )
        return each_member(self, None, None)[1]

    @nn.compact
    def _member(self, window: EchoWindow, fixed: Traces | None, batch_mean: BatchMean | None) -> Prediction:
        size = self.settings
        if fixed is not None:
            return self._from_features(window, fixed, batch_mean)
        logits = (self._from_record if self.own is None else self.own)(window, batch_mean)
        SettingsError.unless(
            jnp.ndim(logits) == 2, f"the network gives {jnp.shape(logits)}; it must give [below, x] logits"
        )
        shape = ZOOM * size.rows, ZOOM * len(window.echoes)
        return _without_doubt(jax.image.resize(logits, shape, "linear"))

    def _from_record(self, window: EchoWindow, batch_mean: BatchMean | None) -> Map:
        """The paper's network: the UNet's plane is that of the receivers and the events."""
        size = self.settings
        operator = RecordOperator(
            channels=size.channels,
            modes=size.modes,
            layers=size.layers,
            output_modes=size.output_modes,
            features=size.down[0],
            segmentation=size.segmentation,
        )
        return self._spatial(operator(window), batch_mean)[0]

    def _spatial(self, plane: Plane, batch_mean: BatchMean | None) -> tuple[Map, Plane]:
        """The logits, and the UNet's last features."""
        size = self.settings
        plane = UNet(size.down, size.up, size.precision, size.narrowing)(plane, batch_mean)
        fine = nn.ConvTranspose(size.up[-1], (ZOOM, ZOOM), (ZOOM, ZOOM), use_bias=False)(plane)
        return nn.Dense(1)(nn.relu(BatchNorm()(fine, batch_mean)))[..., 0], plane

    def _from_features(self, window: EchoWindow, fixed: Traces, batch_mean: BatchMean | None) -> Prediction:
        size, (features, beams) = self.settings, fixed
        geometry = _geometry(window, size)
        means = shares(_SUMMARY_TIMES, features.shape[2]).astype(np.float32) @ features.mean(axis=(0, 1))
        summary = jnp.concatenate([means.ravel(), geometry.mean(axis=0)])
        signals = [features, time_features(size.features, size.lead_periods), geometry[:, None, None]]
        if size.filters:
            signals.append(EchoFilters(size.filters, size.features)(beams))
        if size.elevation:
            layer = nn.Dense(_ELEVATION_CHANNELS, False, kernel_init=nn.initializers.zeros, name="elevation")
            told = layer(elevation_features(window))
            signals.append(told[:, None, None])
            geometry = jnp.concatenate([geometry, told], axis=-1)
        signals = [jnp.broadcast_to(part, (*features.shape[:-1], part.shape[-1])) for part in signals]
        operator = TemporalFNO(size.channels, size.modes, size.layers, size.output_modes)
        traces = operator(jnp.concatenate(signals, axis=-1))

        events, share = len(traces), size.rows // size.features.traces
        plane = nn.Dense(share * size.channels)(traces).reshape(events, size.rows, -1).swapaxes(0, 1)
        plane = jnp.concatenate([plane, jnp.tile(geometry, (size.rows, 1, 1))], axis=-1)
        logits, plane = self._spatial(plane, batch_mean)
        if not size.doubt:
            return _without_doubt(logits)

        whole = jnp.concatenate([plane.mean(axis=(0, 1)), traces.mean(axis=(0, 1)), geometry.mean(axis=0)])
        start = nn.initializers.constant(np.array([0, _SELDOM_ASTRAY, 0]))
        head = nn.Dense(3, kernel_init=nn.initializers.zeros, bias_init=start)
        hidden = nn.relu(nn.Dense(size.channels)(whole))
        log_spread, astray, alveolus = head(hidden)
        spread = jnp.full(2, jnp.exp(jnp.minimum(log_spread, _MOST_LOG_SPREAD)))
        if size.elevation:
            # A 3-D lung of over half air is nearly a mirror, so its echo bounds the percent on one side only.
            answer = jax.lax.stop_gradient(4 * nn.sigmoid(logits).mean() - 2)
            clues = jnp.stack([answer, answer**2, log_spread, *told.mean(axis=0)])
            sides = nn.Dense(2, kernel_init=nn.initializers.zeros, name="sides")(clues)
            spread = jnp.where(window.dimensions[0] == 3, _LEAST_SPREAD + 2 * nn.softplus(sides), spread)
        return Prediction(logits, spread, astray, alveolus, summary)

    def initial_variables(self, key: Array, channels: int | None = None) -> dict:
        """Fresh variables. The number of `channels` matters only to a user's own network."""
        return jax.jit(self.init)(key, self.blank_window(channels))

    def blank_window(self, channels: int | None = None) -> EchoWindow:
        """A window of the shapes that it reads."""
        size = self.settings
        channels = size.receivers or channels or size.features.traces * size.features.parts
        echoes = np.ones((size.events, PERIODS, channels), np.complex64)
        record = np.ones((size.events, size.record_samples, channels), np.float32)
        window = EchoWindow(echoes, *np.ones((8, size.events), np.float32))
        return window._replace(record=record) if size.record_samples else window


def _without_doubt(logits: Map) -> Prediction:
    return Prediction(logits, jnp.ones(2), jnp.array(-jnp.inf), jnp.zeros(()), jnp.zeros(0))


def _geometry(window: EchoWindow, settings: LunaSettings) -> Float[Array, "event feature"]:
    known = segmentation_features(window) if settings.segmentation else jnp.zeros((len(window.pleura), 0))
    if not settings.receivers:
        return known
    # A small F-number makes the defocus huge.
    return jnp.concatenate([2 * jnp.tanh(known / 2), probe_features(window)], axis=-1)


def tiles(events: int, width: int) -> Int[np.ndarray, "tile event"]:
    """Runs of `width` events that cover a scan and overlap by half or more. A narrower scan is one tile."""
    width = min(width, events)
    starts = np.linspace(0, events - width, 1 + -(-2 * (events - width) // width))
    return np.rint(starts).astype(int)[:, None] + np.arange(width)


def read_tiles(network: Luna, variables: dict, window: EchoWindow) -> Prediction:
    """A scan of any width, blended from tiles like those that the network was trained on.

    The tiles are read in stacks of one size, so that scans of every width share their compiled code.
    """
    index = tiles(len(window.echoes), network.settings.events)
    take = jax.jit(EchoWindow.take) if isinstance(window.echoes, jax.Array) else EchoWindow.take
    size = min(_stack_size(take(window, index[0])), _TILES_AT_ONCE)
    stacks = np.pad(index, ((0, -len(index) % size), (0, 0)), "edge").reshape(-1, size, index.shape[1])

    def joined(*answers: Array) -> Any:
        return (jnp if is_traced(answers[0]) else np).concatenate(answers)[: len(index)]

    answers = (_read_stack(network, variables, take(window, stack)) for stack in stacks)
    return _blended(jax.tree.map(joined, *answers), index)


def read_many(network: Luna, variables: dict, windows: Iterable[EchoWindow]) -> Iterator[Prediction]:
    """`read_tiles` of many windows that are at least a tile wide. Whatever their widths, it compiles once."""
    variables = jax.device_put(variables)
    early, late = tee((each, tiles(len(each.echoes), network.settings.events)) for each in windows)
    pieces = (window.take(tile) for window, index in early for tile in index)
    answers = in_stacks(partial(_read_stack, network, variables), pieces)
    for _, index in late:
        yield _blended(jax.tree.map(lambda *each: np.stack(each), *islice(answers, len(index))), index)


def in_stacks(function: Any, windows: Iterator[EchoWindow]) -> Iterator[Any]:
    """What a `function` of a stack of windows gives for each. All stacks are of one size."""
    for first in windows:
        size = _stack_size(first)
        members = list(chain([first], islice(windows, size - 1)))
        padded = members + [first] * (size - len(members))
        answers = jax.device_get(function(jax.tree.map(lambda *each: np.stack(each), *padded)))
        yield from (jax.tree.map(itemgetter(index), answers) for index in range(len(members)))


def _stack_size(tile: EchoWindow) -> int:
    return max(_VALUES_AT_ONCE // sum(part.size for part in jax.tree.leaves(tile)), 1)


@jit("network")
def _read_stack(network: Luna, variables: dict, windows: EchoWindow) -> Prediction:
    read: Any = partial(network.apply, variables, method=Luna.read)
    return jax.vmap(read)(windows)


def _blended(parts: Prediction, index: Int[np.ndarray, "tile event"]) -> Prediction:
    """One answer from those of the tiles at `index`. Each counts most at its middle."""
    _, rows, width = parts.logits.shape
    columns = (ZOOM * index[:, :1] + np.arange(width)).reshape(-1, 1)
    weights = np.tile(np.hanning(width + 2)[1:-1], len(index))[:, None] * (columns == np.unique(columns))
    logits = parts.logits.swapaxes(0, 1).reshape(rows, -1) @ (weights / weights.sum(axis=0)).astype(
        np.float32
    )
    spread, astray, alveolus = (each.mean(axis=0) for each in (parts.spread, parts.astray, parts.alveolus))
    return Prediction(logits, spread, astray, alveolus, parts.summary)


def true_map(truth: Truth, settings: LunaSettings, events: int) -> Float[np.ndarray, "below x"]:
    """The share of air in each pixel of LUNA's map."""
    rows, columns = truth.aeration_map.shape
    return (
        shares(ZOOM * settings.rows, rows) @ truth.aeration_map @ shares(ZOOM * events, columns).T
    ).astype(np.float32)
