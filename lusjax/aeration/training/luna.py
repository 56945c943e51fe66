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
from lusjax.aeration.calibration import LEAST_SCANS, Calibration, calibrate, conformal_margin, in_spreads
from lusjax.aeration.domain import Kind, kind_of
from lusjax.aeration.luna import ZOOM, Luna, Prediction, read_many, read_tiles
from lusjax.aeration.training.losses import alveolus_loss, astray_loss, percent_loss, spread_loss
from lusjax.aeration.window import EchoWindow
from lusjax.io.weights import Weights
from lusjax.normalisation import BatchMean
from lusjax.training.hosts import gather, in_order, own_share
from lusjax.training.task import Task, Variables

MapLoss = Callable[[Float[Array, "below x"], Float[Array, "below x"]], Array]
"""From a map's logits and its true shares of air to one number."""

_SPREAD_WEIGHT, _ALVEOLUS_WEIGHT = 2.0, 0.1  # beside the map's loss
_UNKNOWN_WIDENS = 1.1  # the least widening of the interval when the probe's height and lens are assumed


class LunaExample(NamedTuple):
    """A window and its labels. `air` is the share of air in each pixel, or in the whole map.

    `alveolus_m` is the alveolar size, or 0 where it is not known. A window that is `astray` follows a rib or
    a bronchus, and its `air` is not used.
    """

    window: EchoWindow
    air: Float[np.ndarray, "..."]
    alveolus_m: Any = np.float32(0)
    astray: Any = np.False_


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
        window, air, *labels = training[int(rng.integers(len(training)))]
        first = rng.integers(len(window.echoes) - events + 1)
        window, air = (
            window.take(slice(first, first + events)),
            air[:, ZOOM * first : ZOOM * (first + events)],
        )
        if rng.random() < 0.5:
            window, air = mirror(window), air[:, ::-1]
        return LunaExample(window, air, *labels)

    def member_loss(example: LunaExample, prediction: Prediction) -> Array:
        value = map_loss(prediction.logits, jnp.asarray(example.air))
        if not network.doubts:
            return value
        error = jax.nn.sigmoid(prediction.logits).mean() - example.air.mean()
        value += _SPREAD_WEIGHT * spread_loss(prediction.spread, error)
        value += _ALVEOLUS_WEIGHT * alveolus_loss(prediction.alveolus, example.alveolus_m)
        return jnp.where(example.astray, 0, value) + astray_loss(prediction.astray, example.astray)

    def loss(
        variables: Variables, example: LunaExample, key: Array, batch_mean: BatchMean
    ) -> tuple[Array, Variables]:
        read: Any = partial(network.apply, method=Luna.read_members, mutable="batch_stats")
        predictions, statistics = read(
            variables, augment_window(example.window, augmentation, key), batch_mean
        )
        return jax.vmap(partial(member_loss, example))(predictions).mean(), dict(statistics)

    # With very few validation scans, a constant answer can score best. Adding training scans prevents that.
    borrowed = min(max(LEAST_SCANS - len(validation), 0), len(training))

    def scored_example(index: int) -> LunaExample:
        return validation[index] if index < len(validation) else training[index - len(validation)]

    def validate(variables: Variables) -> dict[str, float]:
        share = own_share(range(len(validation) + borrowed))
        scores = []
        predictions = read_many(network, variables, (scored_example(index).window for index in share))
        for index, prediction in zip(share, predictions, strict=True):
            window, air, *_ = scored_example(index)
            is_3d = kind_of(window, network.settings.elevation).startswith("3-D")
            scores.append([*_figures(map_loss, prediction.logits, air).tolist(), len(window.echoes), is_3d])
        losses, errors, widths, in_3d = np.transpose(in_order(gather(scores)))
        figures = {
            "loss": np.average(losses, weights=widths),
            "error_points": np.average(errors, weights=widths),
        }
        if 0 < in_3d.mean() < 1:
            figures["error_points_3d"] = np.average(errors, weights=widths * in_3d)
        return figures

    met = {kind_of(each.window, network.settings.elevation) for each in training}

    def finish(weights: Weights) -> Weights:
        return _with_calibrations(weights, _calibrations(network, weights.variables, validation, met))

    variables = network.initial_variables(jax.random.key(seed), training[0].window.echoes.shape[2])
    initial = Weights("luna", asdict(network.settings), variables)
    return Task(initial, example, loss, validate, _describe(training, validation), finish)


def _calibrations(
    network: Luna, variables: Variables, validation: Sequence[LunaExample], met: set[Kind]
) -> dict[Kind, Calibration]:
    """A calibration for each kind of scan in `met`. 3-D scans are used again with their elevation hidden."""
    kinds = [kind_of(each.window, network.settings.elevation) for each in validation]

    def fit(chosen: set[Kind], change: Callable[[EchoWindow], EchoWindow] = lambda same: same) -> Calibration:
        indices = [index for index, kind in enumerate(kinds) if kind in chosen]
        predictions = list(read_many(network, variables, (change(validation[i].window) for i in indices)))
        logits, spreads = [each.logits for each in predictions], [each.spread for each in predictions]
        return calibrate(logits, [validation[index].air for index in indices], spreads)  # type: ignore[arg-type]

    def hide_elevation(window: EchoWindow) -> EchoWindow:
        return window._replace(height=0 * window.height, lens=0 * window.lens)

    fitted = {kind: fit({kind}) for kind in sorted(met - {"3-D, unknown elevation"})}
    if in_3d := met & {"3-D", "3-D, unknown elevation"}:
        unknown = fit(in_3d, hide_elevation)
        known = fitted.get("3-D", Calibration())
        fitted["3-D, unknown elevation"] = unknown.no_surer_than(known, _UNKNOWN_WIDENS)
    return fitted


def _with_calibrations(weights: Weights, calibrations: Mapping[Kind, Calibration]) -> Weights:
    records = {kind: each.to_record() for kind, each in calibrations.items()}
    return replace(weights, metadata={**weights.metadata, "calibration_by_kind": records})


def fine_tuning_task(
    network: Luna,
    parent: Weights,
    calibration: Calibration,
    training: Sequence[LunaExample],
    validation: Sequence[LunaExample],
    augmentation: Augmentation,
    seed: int,
) -> Task:
    """The paper's second stage, with the ℓ1 loss alone. Batch statistics are frozen, since scans are few.

    Each epoch's percents are shifted to have no bias on `training`. That bias swings from step to step, and
    a few validation scans would choose the epoch in which it happens to cancel their own errors.

    With fewer than nine validation scans the interval is not conformal, and no narrower than the parent's.
    """
    widths = [len(each.window.echoes) for each in training]
    events = min(network.settings.events, *widths)
    pieces = -(-max(widths) // events)

    def air(logits: Array) -> Array:
        return jax.nn.sigmoid(calibration.slope * logits + calibration.offset)

    def example(_: int, index: int) -> LunaExample:
        rng = np.random.default_rng([seed, index])
        window, share, *_labels = training[int(rng.integers(len(training)))]
        window = mirror(window) if rng.random() < 0.5 else window
        firsts = np.rint(np.linspace(0, len(window.echoes) - events, pieces)).astype(int)
        slope, offset = calibration.regression(len(window.echoes))
        return LunaExample(window.take(firsts[:, None] + np.arange(events)), (share - offset) / slope)

    def loss(variables: Variables, example: LunaExample, key: Array, _: BatchMean) -> tuple[Array, Variables]:
        def read(tile: EchoWindow) -> Array:
            as_measured = replace(augmentation, hidden_elevation=0)
            return jnp.asarray(network.apply(variables, augment_window(tile, as_measured, key)))

        return percent_loss(air(jax.vmap(read)(example.window)), example.air), {}

    def errors_and_spreads(
        variables: Variables, scans: Sequence[LunaExample], calibrated: Calibration
    ) -> tuple[np.ndarray, np.ndarray]:
        variables = jax.device_put(variables)
        predictions = [read_tiles(network, variables, each.window) for each in scans]
        found = [float(calibrated.share(each.logits)) for each in predictions]
        errors = 100 * np.subtract(found, [each.air for each in scans])
        return errors, np.array([each.spread for each in predictions])

    def unbiased(variables: Variables) -> Calibration:
        return calibration.shifted(-errors_and_spreads(variables, training, calibration)[0].mean())

    def validate(variables: Variables) -> dict[str, float]:
        error = float(np.abs(errors_and_spreads(variables, validation, unbiased(variables))[0]).mean())
        return {"loss": error / 100, "error_points": error}

    def finish(weights: Weights) -> Weights:
        shifted = unbiased(weights.variables)
        errors, spreads = errors_and_spreads(weights.variables, validation, shifted)
        scores = in_spreads(errors, spreads.T)
        margin, conformal = conformal_margin(list(scores[:, None])), len(validation) >= LEAST_SCANS
        # The parent's margins say how the error grows as a scan narrows.
        scale = margin / calibration.margin(
            round(np.median([len(each.window.echoes) for each in validation]))
        )
        scale = scale if conformal else max(scale, 1.0)
        margins = tuple((width, scale * old) for width, old in calibration.margins)
        fitted = replace(shifted, margins=margins, conformal=conformal)
        kinds = {kind_of(each.window, network.settings.elevation) for each in (*training, *validation)}
        return _with_calibrations(weights, dict.fromkeys(sorted(kinds), fitted))

    return Task(parent, example, loss, validate, _describe(training, validation), finish)


@partial(jax.jit, static_argnums=0)
def _figures(map_loss: MapLoss, logits: Array, air: Array) -> Array:
    return jnp.stack([map_loss(logits, air), 100 * percent_loss(jax.nn.sigmoid(logits), air.mean())])


def _describe(training: Sequence[LunaExample], validation: Sequence[LunaExample]) -> Mapping[str, Any]:
    mean = np.mean([each.air.mean() for each in training], dtype=float)
    return {"training": len(training), "validation": len(validation), "mean_percent": round(100 * mean, 3)}
