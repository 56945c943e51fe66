"""The lateral curve against the truth: its error, and which patches of little air it shows."""

from collections.abc import Iterator, Mapping

import numpy as np
from jaxtyping import Float
from scipy import ndimage, signal

from lusjax.aeration.estimator import Aeration
from lusjax.scan import Truth

WIDTHS_MM = (1, 2, 3, 4)  # A patch counts under the nearest of these.

_BLUR_M = 0.25e-3  # over a few alveoli, which no curve could show one by one
_LEAST_DEPTH_POINTS = 25  # of a patch. An even foam's own curve seldom dips so far
_FLANK_M = 0.3e-3, 1e-3  # from a patch's edge: the lung that it is compared with
_SHOWN_SHARE = 0.5  # the other curve shows a dip if it has this share of its depth
_FOUND_SHARE = 0.8  # of the patches of a width, for that width to count as found

Curve = Float[np.ndarray, " x"]


def score_curve(estimate: Aeration, truth: Truth) -> dict[str, float]:
    """Over the part that was read: the curve's error, a flat curve's at the true mean, and patch counts."""
    cell_m = truth.x_m[1] - truth.x_m[0]
    read = (truth.x_m >= estimate.x_m[0]) & (truth.x_m <= estimate.x_m[-1])
    true = ndimage.gaussian_filter1d(100 * truth.aeration_map.mean(axis=0), _BLUR_M / cell_m)[read]
    found = np.interp(truth.x_m[read], estimate.x_m, estimate.curve)
    figures = {
        "curve_error": float(np.abs(found - true).mean()),
        "flat_curve_error": float(np.abs(true - true.mean()).mean()),
        "false_patches": float(sum(not shown for _, shown in _patches(found, true, cell_m))),
    }
    patches = list(_patches(true, found, cell_m))
    for width_mm in WIDTHS_MM:
        alike = [
            shown for own_m, shown in patches if np.clip(round(1e3 * own_m), 1, WIDTHS_MM[-1]) == width_mm
        ]
        figures[f"patches_{width_mm}mm"] = float(len(alike))
        figures[f"patches_{width_mm}mm_found"] = float(sum(alike))
    return figures


def found_shares(figures: Mapping[str, float]) -> dict[int, float]:
    """The share that was found of each width's patches, from the means of `score_curve` over some scans."""
    return {
        width_mm: figures[f"patches_{width_mm}mm_found"] / figures[f"patches_{width_mm}mm"]
        for width_mm in WIDTHS_MM
        if figures.get(f"patches_{width_mm}mm")
    }


def narrowest_found_mm(figures: Mapping[str, float]) -> float | None:
    """The width from which on four patches in five are found, if there is one."""
    shares = found_shares(figures)
    missed_mm = max((width_mm for width_mm in shares if shares[width_mm] < _FOUND_SHARE), default=0)
    return min((float(width_mm) for width_mm in shares if width_mm > missed_mm), default=None)


def _patches(curve: Curve, other: Curve, cell_m: float) -> Iterator[tuple[float, bool]]:
    """Each deep dip of `curve`: its width at half its depth, and whether the `other` shows it too."""
    _, dips = signal.find_peaks(-curve, prominence=_LEAST_DEPTH_POINTS, width=0)
    cells = np.arange(len(curve))
    for left, right in zip(dips["left_ips"], dips["right_ips"], strict=True):
        outside_m = cell_m * np.maximum(left - cells, cells - right)
        inside, flanks = outside_m <= 0, (outside_m > _FLANK_M[0]) & (outside_m <= _FLANK_M[1])
        if flanks.any():
            depth, other_depth = (each[flanks].mean() - each[inside].mean() for each in (curve, other))
            yield cell_m * (right - left), bool(other_depth >= _SHOWN_SHARE * depth)
