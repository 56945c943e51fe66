"""Training LUNA on maps, and fine-tuning it on percents alone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lusjax.aeration.augmentation import Augmentation, augment_window, mirror
from lusjax.aeration.calibration import LEAST_SCANS, Calibration, calibrate, conformal_margin
from lusjax.aeration.losses import percent_loss
from lusjax.aeration.luna import ZOOM, Luna, air_logits
from lusjax.aeration.window import EchoWindow
from lusjax.io.weights import Weights
from lusjax.normalisation import BatchMean
from lusjax.training.hosts import map_over_hosts
from lusjax.training.task import Task, Variables

MapLoss = Callable[[Float[Array, "below x"], Float[Array, "below x"]], Array]
"""From a map's logits and its true shares of air to one number."""


class LunaExample(NamedTuple):
    """`air` is the share of air in each pixel of the map or, where only that is known, in the whole of it."""

    window: EchoWindow
    air: Float[np.ndarray, "..."]


def luna_task(
    network: Luna,
    training: Sequence[LunaExample],
    validation: Sequence[LunaExample],
    augmentation: Augmentation,
    *,
    map_loss: MapLoss,
    seed: int,
) -> Task:
    """The paper's first stage. Each export is calibrated on `validation`."""
    events = network.settings.events

    def example(_: int, index: int) -> LunaExample:
        rng = np.random.default_rng([seed, index])
        window, air = training[int(rng.integers(len(training)))]
        first = rng.integers(len(window.echoes) - events + 1)
        window, air = (
            window.take(slice(first, first + events)),
            air[:, ZOOM * first : ZOOM * (first + events)],
        )
        if rng.random() < 0.5:
            window, air = mirror(window), air[:, ::-1]
        return LunaExample(augment_window(window, augmentation, rng), air)

    def loss(
        variables: Variables, example: LunaExample, _: Array, batch_mean: BatchMean
    ) -> tuple[Array, Variables]:
        logits, statistics = network.apply(variables, example.window, batch_mean, mutable="batch_stats")
        return map_loss(logits, jnp.asarray(example.air)), dict(statistics)

    # On a scan or two, weights that give one answer for every lung can look best. Training scans unmask them.
    borrowed = min(max(LEAST_SCANS - len(validation), 0), len(training))

    def scored_example(index: int) -> LunaExample:
        return validation[index] if index < len(validation) else training[index - len(validation)]

    def validate(variables: Variables) -> dict[str, float]:
        variables = jax.device_put(variables)

        def score(index: int) -> list[float]:
            window, air = scored_example(index)
            return [
                *_figures(map_loss, air_logits(network, variables, window), air).tolist(),
                len(window.echoes),
            ]

        losses, errors, widths = np.transpose(map_over_hosts(score, range(len(validation) + borrowed)))
        return {
            "loss": np.average(losses, weights=widths),
            "error_points": np.average(errors, weights=widths),
        }

    def finish(weights: Weights) -> Weights:
        fitted = calibrate(_logits(network, weights.variables, validation), [each.air for each in validation])
        return replace(weights, metadata={**weights.metadata, "calibration": fitted.to_record()})

    variables = network.initial_variables(jax.random.key(seed), training[0].window.echoes.shape[2])
    initial = Weights("luna", asdict(network.settings), variables)
    return Task(initial, example, loss, validate, _describe(training, validation), finish)


def fine_tuning_task(
    network: Luna,
    parent: Weights,
    calibration: Calibration,
    training: Sequence[LunaExample],
    validation: Sequence[LunaExample],
    augmentation: Augmentation,
    seed: int,
) -> Task:
    """The paper's second stage: the ℓ1 loss alone. A few scans cannot give batch statistics, so those stay.

    With fewer than nine validation scans the interval is not conformal, and no narrower than the parent's.
    """
    widths = [len(each.window.echoes) for each in training]
    events = min(network.settings.events, *widths)
    pieces = -(-max(widths) // events)

    def air(logits: Array) -> Array:
        return jax.nn.sigmoid(calibration.slope * logits + calibration.offset)

    def example(_: int, index: int) -> LunaExample:
        rng = np.random.default_rng([seed, index])
        window, share = training[int(rng.integers(len(training)))]
        window = augment_window(mirror(window) if rng.random() < 0.5 else window, augmentation, rng)
        firsts = np.rint(np.linspace(0, len(window.echoes) - events, pieces)).astype(int)
        slope, offset = calibration.regression(len(window.echoes))
        return LunaExample(window.take(firsts[:, None] + np.arange(events)), (share - offset) / slope)

    def loss(variables: Variables, example: LunaExample, *_: Any) -> tuple[Array, Variables]:
        logits = jax.vmap(lambda tile: jnp.asarray(network.apply(variables, tile)))(example.window)
        return percent_loss(air(logits), example.air), {}

    def errors(variables: Variables) -> np.ndarray:
        found = [float(calibration.share(logits)) for logits in _logits(network, variables, validation)]
        return np.abs(np.subtract(found, [each.air for each in validation]))

    def validate(variables: Variables) -> dict[str, float]:
        error = float(errors(variables).mean())
        return {"loss": error, "error_points": 100 * error}

    def finish(weights: Weights) -> Weights:
        margin, conformal = (
            conformal_margin(list(100 * errors(weights.variables)[:, None])),
            len(validation) >= LEAST_SCANS,
        )
        # The parent's margins say how the error grows as a scan narrows.
        scale = margin / calibration.margin(
            round(np.median([len(each.window.echoes) for each in validation]))
        )
        scale = scale if conformal else max(scale, 1.0)
        margins = tuple((width, scale * old) for width, old in calibration.margins)
        fitted = replace(calibration, margins=margins, conformal=conformal)
        return replace(weights, metadata={**weights.metadata, "calibration": fitted.to_record()})

    return Task(parent, example, loss, validate, _describe(training, validation), finish)


def _logits(network: Luna, variables: Variables, examples: Sequence[LunaExample]) -> list[np.ndarray]:
    variables = jax.device_put(variables)
    return [np.asarray(air_logits(network, variables, each.window)) for each in examples]


@partial(jax.jit, static_argnums=0)
def _figures(map_loss: MapLoss, logits: Array, air: Array) -> Array:
    return jnp.stack([map_loss(logits, air), 100 * percent_loss(jax.nn.sigmoid(logits), air.mean())])


def _describe(training: Sequence[LunaExample], validation: Sequence[LunaExample]) -> Mapping[str, Any]:
    mean = np.mean([each.air.mean() for each in training], dtype=float)
    return {"training": len(training), "validation": len(validation), "mean_percent": round(100 * mean, 3)}
