"""Detected B-lines against labelled ones: the CPSNet paper's box rule, and origins within a tolerance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from lusjax.lines import BLine, Point
from lusjax.sector import Sector

HIT_SCORE = 0.5


@dataclass(frozen=True)
class Box:
    """A labelled B-line. The rule reads only the box's centre (x, y) and its width."""

    centre: Point
    width_px: float

    @classmethod
    def around(cls, line: BLine, sector: Sector | None = None) -> "Box":
        """A box as wide as `line` is along the row at its mid-height. In a fan it has widened by then."""
        origin, end = np.array(line.origin), np.array(line.end)
        middle, (across, down) = (origin + end) / 2, end - origin
        width = line.width_px * (np.hypot(across, down) / abs(down) if down else 1.0)
        if sector and (polar := sector.polar):
            width *= np.linalg.norm(middle - polar[0]) / np.linalg.norm(origin - polar[0])
        return cls((float(middle[0]), float(middle[1])), float(width))


def box_scores(lines: Sequence[BLine], boxes: Sequence[Box]) -> Float[np.ndarray, " line"]:
    """Each line's graded score after two-way matching: 1 at a box's centre, 0.1 at its edge, else 0.

    Each line goes to the box in which it scores best, and each box keeps only its best line. A tilted line
    is scored where it crosses the box's mid-height.

    >>> box_scores([BLine((52.5, 0), (52.5, 99), 4), BLine((58, 0), (58, 99), 4)], [Box((50, 60), 20)])
    array([0.8, 0. ])
    """
    scores = np.zeros(len(lines))
    if not lines or not boxes:
        return scores
    x, y, width = np.array([(*box.centre, box.width_px) for box in boxes], float).T
    x0, y0, x1, y1 = np.array([(*line.origin, *line.end) for line in lines], float).T[..., None]
    slope = np.divide(x1 - x0, y1 - y0, out=np.zeros_like(x0), where=y1 != y0)
    tenths = np.round(20 * np.abs(x0 + slope * (y - y0) - x) / width, 9)
    chosen, offset = tenths.argmin(axis=1), tenths.min(axis=1)
    for box in np.unique(chosen[offset <= 10]):
        best = np.where(chosen == box, offset, np.inf).argmin()
        scores[best] = max(1, 10 - int(offset[best])) / 10
    return scores


def match_origins(found: Sequence[Point], labelled: Sequence[Point], tolerance: float) -> int:
    """The most one-to-one pairs that lie within `tolerance` of each other.

    >>> match_origins([(0, 0), (5, 0)], [(4, 0), (9, 0)], tolerance=4)
    2
    """
    if not found or not labelled:
        return 0
    from scipy.optimize import linear_sum_assignment  # slow to import, and a report needs only `Box`
    from scipy.spatial.distance import cdist

    close = cdist(found, labelled) <= tolerance
    return int(close[linear_sum_assignment(close, maximize=True)].sum())


def precision_recall(hits: int, found: int, labelled: int) -> dict[str, float]:
    """Precision, recall, F1 and F2. A figure whose denominator is zero is NaN."""
    return {
        "precision": _ratio(hits, found),
        "recall": _ratio(hits, labelled),
        "f1": _ratio(2 * hits, labelled + found),
        "f2": _ratio(5 * hits, 4 * labelled + found),
    }


def proxy_map(matched: int, found: int, labelled: int) -> float:
    """The area under precision against recall as the score that makes a hit is swept from 1 to 0.

    Precision and recall are both proportional to the number of hits. So the curve is a straight line, from
    zero to where all the `matched` lines (those with any score) are hits. A perfect detector gets 0.5.
    """
    return _ratio(matched**2, 2 * found * labelled) if found else _ratio(0, labelled)


def box_counts(lines: Sequence[BLine], boxes: Sequence[Box]) -> Int[np.ndarray, " 4"]:
    """One frame's (hits, matched, found, labelled), which add up over frames."""
    scores = box_scores(lines, boxes)
    return np.array([(scores >= HIT_SCORE).sum(), (scores > 0).sum(), len(lines), len(boxes)])


def box_figures(counts: Int[np.ndarray, " 4"]) -> dict[str, float]:
    """The paper's five figures, from a sum of `box_counts`."""
    hits, matched, found, labelled = counts.tolist()
    return precision_recall(hits, found, labelled) | {"proxy_map": proxy_map(matched, found, labelled)}


def _ratio(top: float, bottom: float) -> float:
    return top / bottom if bottom else np.nan
