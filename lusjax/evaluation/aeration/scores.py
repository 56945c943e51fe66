"""How good an estimate is, for one scan and for many."""

import json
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
from lusjax.evaluation.aeration.patches import narrowest_found_mm, score_curve
from lusjax.metrics.images import nmse, psnr, ssim
from lusjax.scan import FINDINGS, Scan, Truth

BLUR_M = 0.1e-3
TARGETS = ("blurred", "binary")
MAPS = ("luna", "flat", "true_curve")  # the last two know the truth: its mean, and its mean at each x
METRICS = ("psnr_db", "ssim", "nmse")
AERATION_EDGES = (26, 42, 58, 74)  # fifths of 10-90%
DEPTH_EDGES_MM = (15, 20, 25)
ALVEOLUS_EDGES_UM = (90, 115, 140)
FLOODED_EDGES_PERCENT = (10, 50)
ROUGHNESS_EDGES_UM = (5, 15)
TILT_EDGES_DEG = (1, 3)

Row = Mapping[str, Any]


def describe(scan: Scan) -> dict[str, Any]:
    """What a scan is grouped by, as far as it tells: its probe and, if it was simulated, its anatomy."""
    probe, made = scan.probe, json.loads(scan.provenance or "{}")
    firing = np.count_nonzero(scan.transmits.weights, axis=1).max()
    traits: dict[str, Any] = {
        "probe": f"{probe.center_frequency_hz / 1e6:.2f} MHz, {firing} × {1e3 * probe.pitch_m:.3f} mm",
        "dimensions": f"{scan.dimensions}-D",
    }
    if scan.truth:
        traits |= {"pleura_depth_mm": 1e3 * scan.truth.pleura_depth_m}
        traits |= {name: name in scan.truth.findings for name in FINDINGS}
    if anatomy := made.get("anatomy"):
        foam = {"foam_model": anatomy["foam"]["model"], "alveolus_m": anatomy["foam"]["alveolus_m"]}
        drawn = ({"foam_model": "histology"} if made.get("lung_picture") else foam) | made.get(
            "parameters", {}
        )
        traits |= {"patchy": anatomy["patchy"], "curved": bool(anatomy["wall"]["curvature_per_m"])}
        traits["foam"] = drawn["foam_model"]
        for name, key, scale in (
            ("alveolus_um", "alveolus_m", 1e6),
            ("flooded_percent", "flooded_share", 100.0),
            ("roughness_um", "roughness_m", 1e6),
            ("elevation_tilt_deg", "elevation_tilt_deg", 1.0),
        ):
            if drawn.get(key) is not None:
                traits[name] = scale * abs(drawn[key])
    return traits


def percent_read(estimate: Aeration, truth: Truth) -> float:
    """The true percent to score against: the whole scan's, or with ribs that of the part that was read."""
    if "ribs" not in truth.findings:
        return truth.percent_aeration
    read = (truth.x_m >= estimate.x_m[0]) & (truth.x_m <= estimate.x_m[-1])
    return 100 * float(truth.aeration_map[:, read].mean())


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
    return figures | score_curve(estimate, truth), reliability(air, binary)


def summarise(members: Sequence[Row]) -> dict[str, float]:
    """A group's figures: means over its assessed scans, but the median for the pleura's error."""
    rows = [row for row in members if row["status"] == "ok"]
    summary: dict[str, float] = {"scans": len(rows), "refused": len(members) - len(rows)}
    if errors := [row["error"] for row in rows]:
        summary |= {"error_sd": float(np.std(errors)), "error_max": max(errors)}
    names = {name: None for row in rows for name, value in row.items() if isinstance(value, float)}
    for name in names:
        values = [row[name] for row in rows if np.isfinite(row.get(name, np.nan))]
        if values:
            summary[name] = float(np.median(values) if name == "pleura_error_mm" else np.mean(values))
    if narrowest_mm := narrowest_found_mm(summary):
        summary["narrowest_patch_mm"] = narrowest_mm
    return summary


def groups(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """All the scans, then the paper's Fig. 4 groups, then those by anatomy and probe. None is empty."""
    found = {"all": list(rows)}
    for label, key, edges, unit in (
        ("aeration", "true_percent", AERATION_EDGES, "%"),
        ("wall", "pleura_depth_mm", DEPTH_EDGES_MM, " mm"),
        ("alveoli", "alveolus_um", ALVEOLUS_EDGES_UM, " µm"),
        ("flooded", "flooded_percent", FLOODED_EDGES_PERCENT, "%"),
        ("roughness", "roughness_um", ROUGHNESS_EDGES_UM, " µm"),
        ("tilt", "elevation_tilt_deg", TILT_EDGES_DEG, "°"),
    ):
        spans = [f"< {edges[0]}", *(f"{a}-{b}" for a, b in pairwise(edges)), f"≥ {edges[-1]}"]
        known = [row for row in rows if key in row]
        for index, span in enumerate(spans):
            found[f"{label} {span}{unit}"] = [row for row in known if np.digitize(row[key], edges) == index]
    for key in ("dimensions", "foam", "probe"):
        for value in sorted({row[key] for row in rows if key in row}):
            found[f"{key} {value}"] = [row for row in rows if row.get(key) == value]
    for flag in ("patchy", "curved", *FINDINGS):
        found[flag.replace("_", " ")] = [row for row in rows if row.get(flag)]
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
