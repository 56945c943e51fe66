"""Training the chest wall network on simulated B-modes."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lusjax.aeration.augmentation import augment_picture
from lusjax.aeration.chestwall import ChestWallNet, WallImage, find_pleura
from lusjax.aeration.losses import dice, wall_loss
from lusjax.io.weights import Weights
from lusjax.normalisation import BatchMean
from lusjax.training.hosts import map_over_hosts
from lusjax.training.task import Task, Variables


class WallExample(NamedTuple):
    """A B-mode, with the depths of the pleura's echo and of the pleura itself, in rows of `row_m`."""

    picture: WallImage
    echo: Float[np.ndarray, " event"]
    pleura: Float[np.ndarray, " event"]
    row_m: float


def chestwall_task(
    network: ChestWallNet,
    training: Sequence[WallExample],
    validation: Sequence[WallExample],
    *,
    events: int,
    dice_weight: float,
    no_lung_share: float,
    seed: int,
) -> Task:
    """The task of marking what lies above the pleura's echo, in crops of `events` beams."""
    rows = np.arange(network.settings.rows, dtype=np.float32)[:, None]

    def wall_above(pleura: np.ndarray) -> np.ndarray:
        return np.clip(pleura.astype(np.float32) - rows, 0, 1)

    def example(_: int, index: int) -> tuple[WallImage, np.ndarray]:
        rng = np.random.default_rng([seed, index])
        picture, echo, *_rest = training[int(rng.integers(len(training)))]
        kept = (rng.integers(len(echo) - events + 1) + np.arange(events))[:: rng.choice((-1, 1))]
        picture, echo = augment_picture(picture[:, kept], echo[kept], rng, no_lung_share)
        return picture, wall_above(echo)

    def loss(
        variables: Variables, example: tuple, _: Array, batch_mean: BatchMean
    ) -> tuple[Array, Variables]:
        log_wall, statistics = network.apply(variables, example[0], batch_mean, mutable="batch_stats")
        return wall_loss(log_wall, example[1], dice_weight), dict(statistics)

    @jax.jit
    def segment(variables: Variables, picture: WallImage, truth: Array) -> tuple[Array, Array, Array]:
        log_wall = jnp.asarray(network.apply(variables, picture))
        return log_wall, wall_loss(log_wall, truth, dice_weight), dice(jnp.exp(log_wall), truth)

    def validate(variables: Variables) -> dict[str, float]:
        def score(index: int) -> list[float]:
            picture, echo, _, row_m = validation[index]
            log_wall, value, overlap = segment(variables, picture, wall_above(echo))
            miss = np.abs(find_pleura(np.asarray(log_wall))[0] - echo).mean()
            return [float(value), float(overlap), 1e3 * row_m * miss]

        figures = map_over_hosts(score, range(len(validation)))
        return dict(zip(("loss", "dice", "echo_error_mm"), np.mean(figures, axis=0).tolist(), strict=True))

    echoes_m, depths_m = np.array(
        [[each.row_m * each.echo.mean(), each.row_m * each.pleura.mean()] for each in training]
    ).T
    # Depths that hardly differ cannot tell a slope from an offset.
    spread = np.ptp(echoes_m) > 0.2 * echoes_m.mean() and len(training) >= 20
    line = (
        np.polyfit(echoes_m, depths_m, 1).tolist() if spread else [1.0, float(np.mean(depths_m - echoes_m))]
    )
    initial = Weights("chestwall", asdict(network.settings), network.initial_variables(jax.random.key(seed)))
    data = {
        "training": len(training),
        "validation": len(validation),
        "mean_depth_m": round(depths_m.mean(), 8),
    }
    return Task(
        replace(initial, metadata={"depth_line": line, "examples": data}), example, loss, validate, data
    )
