"""Platt scaling of the map, a correction of its mean, and a conformal interval on that."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from math import ceil
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jaxtyping import Array, Float
from scipy import special

from lusjax.aeration.luna import ZOOM
from lusjax.aeration.sequence import LEAST_EVENTS
from lusjax.compiled import jit
from lusjax.settings import parse_settings

COVERAGE = 0.9
_PRIOR_SCANS = 4  # the regression is drawn towards no correction, as if by this many scans
_WIDE_COLUMNS = 2 * LEAST_EVENTS * ZOOM
_CONTRAST_GAINS, _CONTRAST_KNEES = (1.0, 1.15, 1.3, 1.5, 1.75, 2.0), (0.0, 0.1, 0.2, 0.4, 0.8)
LEAST_SCANS = 9  # the fewest from which a conformal 90% interval can be made

Maps = Sequence[Float[np.ndarray, "below x"]]


@dataclass(frozen=True)
class Calibration:
    """Turns the network's logits into a map, a percent and its interval. It is fitted on validation scans.

    Attributes:
        slope, offset: The probability of air is σ(slope × logit + offset).
        regressions: (events, slope, offset) of a line from the map's mean to the true share of air, for each
            width of scan. On a narrow strip the network's answer is biased towards the average lung. A wide
            scan has less noise, so its line can undo more of that bias.
        margins: (events, the interval's half-width in points at a spread of 1). It shrinks for wider scans,
            which average more of the error away.
        conformal: False when there were too few scans for the 90% to hold.
        contrast: (gain, knee), to restore a wide map's lateral contrast, which the network understates. A
            column's difference from the median, in logits, is multiplied by nearly the gain if it is well
            above the knee. A smaller difference is mostly speckle, and is shrunk.
    """

    slope: float = 1.0
    offset: float = 0.0
    regressions: tuple[tuple[int, float, float], ...] = ((LEAST_EVENTS, 1.0, 0.0),)
    margins: tuple[tuple[int, float], ...] = ((LEAST_EVENTS, 100.0),)
    conformal: bool = False
    contrast: tuple[float, float] = (1.0, 0.0)

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Calibration":
        """From a weights file's header, which calls the regressions "lines"."""
        values = {"regressions" if name == "lines" else name: value for name, value in record.items()}
        return parse_settings(cls, values)

    def to_record(self) -> dict[str, Any]:
        """The inverse of `from_record`."""
        return {"lines" if name == "regressions" else name: value for name, value in asdict(self).items()}

    def share(self, logits: Any) -> Array:
        """The share of air in a scan's whole map: its mean, corrected."""
        return _share(self.slope * logits + self.offset, *self.regression(logits.shape[1] // ZOOM))

    def air(self, logits: Any) -> Array:
        """The map of the probability of air. All logits are shifted alike, so that its mean is `share`."""
        return _air(self.slope * logits + self.offset, self.contrast, self.share(logits))

    def regression(self, events: int) -> list[float]:
        """The slope and the offset for a scan of this many events."""
        return _at(self.regressions, events)

    def margin(self, events: int) -> float:
        """Half the interval's width for a scan of this many events."""
        return _at(self.margins, events)[0]

    def interval(self, percent: Any, events: int, spread: Any = (1.0, 1.0)) -> tuple[Any, Any]:
        """The range that holds the true percent for nine scans in ten of this width.

        `spread` is how far below and above the percent the network expects the truth to lie.
        """
        below, above = spread if self.margins != Calibration.margins else (1, 1)
        margin = self.margin(events)
        return jnp.maximum(percent - margin * below, 0), jnp.minimum(percent + margin * above, 100)

    def shifted(self, points: float) -> "Calibration":
        """With every percent higher by `points`."""
        lines = ((events, slope, offset + float(points) / 100) for events, slope, offset in self.regressions)
        return replace(self, regressions=tuple(lines))

    def no_surer_than(self, other: "Calibration", factor: float) -> "Calibration":
        """With margins of at least `factor` times those of `other`."""
        if not (self.conformal and other.conformal):
            return self
        margins = tuple((events, max(own, factor * other.margin(events))) for events, own in self.margins)
        return replace(self, margins=margins)


@jit()
def _share(logits: Array, slope: float, offset: float) -> Array:
    return jnp.clip(slope * jax.nn.sigmoid(logits).mean() + offset, 0.01, 0.99)


def _with_contrast(logits: Any, gain: float, knee: float) -> Any:
    """For NumPy's arrays or JAX's."""
    columns = logits.mean(axis=0, keepdims=True)
    dips = columns - logits.__array_namespace__().median(columns)
    return logits + dips * (gain * (abs(dips) + 1e-9) / (abs(dips) + 1e-9 + knee) - 1)


@jit()
def _air(logits: Array, contrast: tuple[float, float], share: Array) -> Array:
    return _with_mean(
        _with_contrast(logits, *contrast) if logits.shape[1] >= _WIDE_COLUMNS else logits, share
    )


def _with_mean(logits: Array, share: Array) -> Array:
    """The map whose logits are shifted to give the mean `share`. A last Newton step carries the gradient."""
    fixed, wanted = jax.lax.stop_gradient((logits, share))
    reach = jnp.abs(fixed).max() + 5

    def halve(step: int, shift: Array) -> Array:
        return shift - jnp.sign(jax.nn.sigmoid(fixed + shift).mean() - wanted) * reach / 2.0**step

    shift = jax.lax.fori_loop(1, 25, halve, jnp.zeros_like(reach))
    air = jax.nn.sigmoid(logits + shift)
    return jax.nn.sigmoid(logits + shift + (share - air.mean()) / ((air * (1 - air)).mean() + 1e-12))


def calibrate(logits: Maps, truths: Maps, spreads: Sequence[Any] | None = None) -> Calibration:
    """Fit a `Calibration` to maps that the network was not trained on.

    A regression and a margin are fitted for widths of 16, 32, 64… events, on the scans that are at least that
    wide, cut into pieces. Each scan's error is measured with that scan left out of the fit. With too few
    scans nothing is fitted, and the interval is 0 to 100. With `spreads`, each error is divided by the one
    that the network expected on that side.
    """
    if len(logits) < LEAST_SCANS:
        return Calibration()
    slope, offset = fit_platt(*(np.concatenate([m.ravel() for m in maps]) for maps in (logits, truths)))
    curves = [
        np.stack([special.expit(slope * logit + offset), truth]).mean(axis=1, dtype=float)
        for logit, truth in zip(logits, truths, strict=True)
    ]
    expected = np.ones((len(logits), 2)) if spreads is None else np.array(spreads)
    regressions, margins = [], list[tuple[int, float]]()
    for events in _widths(sorted(logit.shape[1] // ZOOM for logit in logits)):
        width = ZOOM * events
        wide = [index for index, curve in enumerate(curves) if curve.shape[1] >= width]
        pieces = [_piece_means(curves[index], width) for index in wide]
        moments = [_moments(*scan) for scan in pieces]
        total = sum(moments) + _PRIOR_SCANS * _moments(*np.array([[0.3, 0.7]] * 2))
        errors = [
            in_spreads(100 * (np.polyval(_line(total - own), found) - true), spread)
            for own, (found, true), spread in zip(moments, pieces, expected[wide], strict=True)
        ]
        regressions.append((events, *_line(total)))
        # Wide scans are few, so their quantile is noisy. Averaging strips cannot raise the error, so no
        # margin may exceed a narrower scan's.
        margins.append((events, min([conformal_margin(errors), *(margin for _, margin in margins)])))
    contrast = _fit_contrast([slope * each + offset for each in logits], truths)
    return Calibration(slope, offset, tuple(regressions), tuple(margins), True, contrast)


def _fit_contrast(logits: Maps, truths: Maps) -> tuple[float, float]:
    """The gain and the knee with which the wide scans' lateral curves come nearest to the true ones."""
    wide = [pair for pair in zip(logits, truths, strict=True) if pair[0].shape[1] >= _WIDE_COLUMNS]

    def misfit(contrast: tuple[float, float]) -> float:
        misses = (special.expit(_with_contrast(logit, *contrast)) - truth for logit, truth in wide)
        return sum(miss.mean(axis=0).var() for miss in misses)

    choices = product(_CONTRAST_GAINS, _CONTRAST_KNEES)
    return min(choices, key=misfit) if len(wide) >= LEAST_SCANS else Calibration.contrast


def in_spreads(errors: Any, spread: Float[np.ndarray, " side"]) -> Any:
    """The size of estimates' errors, over the spread on the side where the truth lies."""
    return np.maximum(errors / spread[0], -errors / spread[1])


def conformal_margin(errors: Sequence[Float[np.ndarray, " piece"]]) -> float:
    """The split-conformal quantile of absolute errors. Each scan has equal weight, shared by its pieces."""
    flat = np.concatenate(errors)
    order = flat.argsort()
    votes = np.concatenate([np.full(len(pieces), 1 / len(pieces)) for pieces in errors])[order].cumsum()
    rank = min(ceil(COVERAGE * (len(errors) + 1) - 1e-9), len(errors))
    return float(flat[order][np.searchsorted(votes, rank - 1e-6)])


def fit_platt(logits: Float[np.ndarray, " pixel"], truth: Float[np.ndarray, " pixel"]) -> tuple[float, float]:
    """The slope and offset of least cross-entropy."""
    design = np.stack([logits, np.ones_like(logits)]).astype(float)

    def entropy(line: np.ndarray) -> tuple[float, np.ndarray]:
        scaled = line @ design
        return np.mean(np.logaddexp(0, scaled) - truth * scaled), design @ (
            special.expit(scaled) - truth
        ) / len(truth)

    slope, offset = scipy.optimize.minimize(entropy, (1.0, 0.0), jac=True, bounds=((0.1, 10), (-10, 10))).x
    return float(slope), float(offset)


def reliability(air: np.ndarray, truth: np.ndarray, bins: int = 10) -> Float[np.ndarray, "3 bin"]:
    """For each bin of the probability of air: its pixels, and the sums of their probability and truth."""
    index = np.minimum((air.ravel() * bins).astype(int), bins - 1)
    return np.stack([np.bincount(index, weights, bins) for weights in (None, air.ravel(), truth.ravel())])


def _piece_means(curves: Float[np.ndarray, "2 x"], width: int) -> Float[np.ndarray, "2 piece"]:
    return curves[:, : curves.shape[1] // width * width].reshape(2, -1, width).mean(axis=2)


def _moments(found: np.ndarray, true: np.ndarray) -> Float[np.ndarray, "2 3"]:
    """One scan's part of the normal equations of a line."""
    return np.vander(found, 2).T @ np.column_stack([np.vander(found, 2), true]) / len(found)


def _line(moments: Float[np.ndarray, "2 3"]) -> tuple[float, float]:
    return tuple(np.linalg.solve(moments[:, :2], moments[:, 2]).tolist())


def _at(rows: Sequence[tuple[float, ...]], events: int) -> list[float]:
    """Rows of (events, values...), interpolated."""
    widths, *columns = np.array(rows).T
    return [float(np.interp(np.log(events), np.log(widths), column)) for column in columns]


def _widths(events: Sequence[int]) -> Iterator[int]:
    widest = events[-LEAST_SCANS]
    width = LEAST_EVENTS
    while width < widest:
        yield width
        width *= 2
    yield widest
