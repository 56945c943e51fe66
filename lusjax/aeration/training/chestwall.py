"""Training the chest wall network on simulated B-modes."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from lusjax.aeration.chestwall import ChestWallNet, Segmentation, WallImage, find_pleura
from lusjax.aeration.training.losses import dice, rib_loss, wall_loss
from lusjax.aeration.training.pictures import NO_PLEURA, augment_picture
from lusjax.errors import LusjaxError
from lusjax.io.weights import Weights
from lusjax.normalisation import BatchMean
from lusjax.training.hosts import map_over_hosts
from lusjax.training.task import Task, Variables

_RIB_WEIGHT = 0.15  # of the ribs' loss (a mean over beams), beside the wall's (a mean over pixels)
_RARE_SHARE = 0.15  # this share of the examples is drawn from scans with ribs, and as many from airless lung
_LEAST_RARE = 10


class WallExample(NamedTuple):
    """A B-mode, with the depths of the pleura's echo and of the pleura itself, in rows of `row_m`.

    The echo of airless lung is at `NO_PLEURA`. On beams that meet a `rib`, it is not used.
    """

    picture: WallImage
    echo: Float[np.ndarray, " event"]
    pleura: Float[np.ndarray, " event"]
    row_m: float
    rib: Bool[np.ndarray, " event"]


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
    depths_m, has_rib, is_airless = np.hsplit(np.array([_outline(each) for each in training]), [2, 3])
    rare = [np.flatnonzero(has_rib), np.flatnonzero(is_airless)] if network.settings.findings else []
    LusjaxError.unless(
        all(len(members) >= _LEAST_RARE for members in rare),
        f"with findings = true, {_LEAST_RARE} training scans must hold a rib, and as many airless lung",
    )

    def example(_: int, index: int) -> tuple[WallImage, np.ndarray, np.ndarray]:
        rng, size = np.random.default_rng([seed, index]), network.settings.rows
        kind = int(rng.random() / _RARE_SHARE)
        each = training[int(rng.choice(rare[kind] if kind < len(rare) else len(training)))]
        kept = (rng.integers(len(each.echo) - events + 1) + np.arange(events))[:: rng.choice((-1, 1))]
        share = 0 if each.rib.any() else no_lung_share
        picture, echo = augment_picture(
            each.picture[:, kept], each.echo[kept], rng, rows=size, no_lung_share=share
        )
        return picture, _wall_above(echo, size), each.rib[kept]

    def misfit(found: Segmentation, wall: Array, rib: Array) -> Array:
        """Where a beam meets a rib, the wall may end anywhere."""
        log_wall, wall = jnp.where(rib[None], -1e-4, found.log_wall), jnp.where(rib[None], 1, wall)
        return wall_loss(log_wall, wall, dice_weight) + _RIB_WEIGHT * rib_loss(found.rib, rib)

    def loss(
        variables: Variables, example: tuple, _: Array, batch_mean: BatchMean
    ) -> tuple[Array, Variables]:
        found, statistics = network.apply(variables, example[0], batch_mean, mutable="batch_stats")
        return misfit(found, *example[1:]), dict(statistics)

    @jax.jit
    def segment(variables: Variables, picture: WallImage, wall: Array, rib: Array) -> tuple[Any, ...]:
        found: Any = network.apply(variables, picture)
        return found, misfit(found, wall, rib), dice(jnp.exp(found.log_wall), wall)

    def validate(variables: Variables) -> dict[str, float]:
        variables = jax.device_put(variables)

        def score(index: int) -> list[float]:
            picture, echo, _, row_m, rib = validation[index]
            found, value, overlap = segment(variables, picture, _wall_above(echo, len(picture)), rib)
            rows, seen = find_pleura(np.asarray(found.log_wall))
            lung = ~rib & (echo < NO_PLEURA)
            mistaken = np.mean((seen & (np.asarray(found.rib) < 0.5)) != lung)
            return [
                float(value),
                mistaken,
                lung.all(),
                float(overlap),
                1e3 * row_m * np.abs(rows - echo).mean(),
            ]

        losses, mistaken, lung, *of_lung = np.transpose(map_over_hosts(score, range(len(validation))))
        overlap, miss_mm = np.average(of_lung, axis=1, weights=lung + 1e-12)
        return {"loss": losses.mean(), "dice": overlap, "echo_error_mm": miss_mm, "mistaken": mistaken.mean()}

    plain = ~(has_rib + is_airless).astype(bool).ravel()
    LusjaxError.unless(plain.any(), "every training scan holds a rib or airless lung")
    echoes_m, depths_m = depths_m[plain].T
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


def _outline(each: WallExample) -> list[float]:
    """The mean depths of the echo and of the pleura, whether there is a rib, and whether airless lung."""
    depths_m = each.row_m * each.echo.mean(), each.row_m * each.pleura.mean()
    return [*depths_m, float(each.rib.any()), float(each.echo.max() >= NO_PLEURA)]


def _wall_above(pleura: Float[np.ndarray, " event"], rows: int) -> Float[np.ndarray, "row event"]:
    return np.clip(pleura - np.arange(rows)[:, None], 0, 1).astype(np.float32)
