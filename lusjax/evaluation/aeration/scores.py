"""How good an estimate is, for one scan and for many."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy import ndimage

from lusjax.aeration.calibration import reliability
from lusjax.aeration.estimator import Aeration
from lusjax.metrics.images import nmse, psnr, ssim
from lusjax.scan import Truth

BLUR_M = 0.1e-3
TARGETS = ("blurred", "binary")
MAPS = ("luna", "flat", "true_curve")  # the last two know the truth: its mean, and its mean at each x
METRICS = ("psnr_db", "ssim", "nmse")
AERATION_EDGES = (26, 42, 58, 74)  # fifths of 10-90%
DEPTH_EDGES_MM = (15, 20, 25)

Row = Mapping[str, Any]


def score_map(estimate: Aeration, truth: Truth) -> tuple[dict[str, float], Float[np.ndarray, "3 bin"]]:
    """The map's and the wall's figures on the truth's own grid, and the map's `reliability`."""
    cell_m = truth.x_m[1] - truth.x_m[0]
    rows = np.interp(truth.below_pleura_m + cell_m / 2, estimate.below_pleura_m, np.arange(len(estimate.map)))
    columns = np.interp(truth.x_m, estimate.x_m, np.arange(len(estimate.x_m)))
    air = ndimage.map_coordinates(estimate.map, np.meshgrid(rows, columns, indexing="ij"), order=1)
    binary = truth.aeration_map.astype(np.float32)
    figures: dict[str, float] = {}
    for name, target in zip(TARGETS, (ndimage.gaussian_filter(binary, BLUR_M / cell_m), binary), strict=True):
        maps = np.broadcast_arrays(air, target.mean(), target.mean(axis=0))
        for metric, values in zip(
            METRICS, np.asarray(_compare(np.stack(maps), target)).tolist(), strict=True
        ):
            figures |= {f"{name}_{kind}_{metric}": value for kind, value in zip(MAPS, values, strict=True)}
    found_m, true_m = np.interp(truth.x_m, estimate.x_m, estimate.pleura_depth_m), truth.pleura_z_m
    figures["wall_dice"] = float(2 * np.minimum(found_m, true_m).sum() / (found_m + true_m).sum())
    figures["pleura_error_mm"] = float(1e3 * np.median(np.abs(found_m - true_m)))
    return figures, reliability(air, binary)


def summarise(rows: Sequence[Row]) -> dict[str, float]:
    """The figures of a group of assessed scans: means, but for the median of the pleura's error."""
    errors = np.array([row["error"] for row in rows])
    summary = {"scans": len(rows), "error_sd": float(errors.std()), "error_max": float(errors.max())}
    names = {name: None for row in rows for name, value in row.items() if isinstance(value, float)}
    for name in names:
        values = [row[name] for row in rows if np.isfinite(row.get(name, np.nan))]
        if values:
            summary[name] = float(np.median(values) if name == "pleura_error_mm" else np.mean(values))
    return summary


def groups(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """All the scans, then the paper's Fig. 4 groups, then those by anatomy. Empty groups are left out."""
    found = {"all": list(rows)}
    for label, key, edges, unit in (
        ("aeration", "true_percent", AERATION_EDGES, "%"),
        ("wall", "pleura_depth_mm", DEPTH_EDGES_MM, " mm"),
    ):
        spans = [
            f"< {edges[0]}",
            *(f"{a}-{b}" for a, b in pairwise(edges)),
            f"≥ {edges[-1]}",
        ]
        for index, span in enumerate(spans):
            found[f"{label} {span}{unit}"] = [row for row in rows if np.digitize(row[key], edges) == index]
    for flag in ("patchy", "curved"):
        found[flag] = [row for row in rows if row.get(flag)]
    return {name: members for name, members in found.items() if members}


def calibration_error(bins: Float[np.ndarray, "3 bin"]) -> float:
    """The mean gap between the probability of air and its frequency."""
    pixels, predicted, observed = bins
    return float(np.abs(predicted - observed).sum() / pixels.sum())


@jax.jit
def _compare(
    maps: Float[Array, "map row column"], target: Float[Array, "row column"]
) -> Float[Array, "metric map"]:
    return jnp.stack([metric(maps, jnp.broadcast_to(target, maps.shape)) for metric in (psnr, ssim, nmse)])
