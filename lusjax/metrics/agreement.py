"""How well two raters agree on B-line counts and on LUS scores. Either of them may be the machine."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Int, Real

from lusjax.metrics.bootstrap import Estimate, jackknife

SCORES = 4  # 0 to 3
_CONSOLIDATED = 3
_LIMIT_DEVIATIONS = 1.96
_RANGES = {
    "icc": (-np.inf, 1),
    "mean_absolute_error": (0, np.inf),
    "kappa_quadratic": (-1, 1),
    "kappa_linear": (-1, 1),
    "same_score": (0, 1),
}


class Rating(NamedTuple):
    """What one rater says of one clip. A figure that was not given is None.

    Attributes:
        airless: Whether the machine saw tissue or fluid, which is the nearest that it comes to a 3.
    """

    b_line_count: int | None = None
    lus_score: int | None = None
    assessable: bool = True
    airless: bool = False


@dataclass(frozen=True)
class Paired:
    """One figure, over the clips for which both raters gave it.

    Attributes:
        pairs: (the first rater's value, the second's, how many clips have those), for plots.
    """

    clips: int
    patients: int
    figures: dict[str, Estimate]
    pairs: list[tuple[int, int, int]]


@dataclass(frozen=True)
class Agreement:
    """Two raters compared. An error is the first's count minus the second's.

    Attributes:
        confusion: Clips by the first's score (rows) and the second's: 0 to 3, then not assessable.
        assessed_by_one: Clips that one rater assessed and the other could not.
        refusals_scored: Those of them that count among the scores: a refusal for tissue or fluid as a 3,
            and any other as a 0 against the other rater's 3.
    """

    first: str
    second: str
    counts: Paired | None
    scores: Paired | None
    confusion: list[list[int]]
    assessed_by_one: int
    refusals_scored: int = 0


def icc(ratings: Real[np.ndarray, "case rater"]) -> float:
    """Shrout and Fleiss's ICC(2,1): two-way random effects, absolute agreement, one rater's figure.

    Args:
        ratings: Every rater's figure for every case.

    Returns:
        1 for identical figures, and 0 for chance. NaN for one case, or if all the figures are equal.

    >>> round(icc(np.array([[0, 1], [2, 2], [5, 4], [9, 7]])), 3)
    0.932
    """
    cases, raters = ratings.shape
    if cases < 2:
        return np.nan
    centred = ratings - ratings.mean()
    of_case, of_rater = centred.mean(axis=1, keepdims=True), centred.mean(axis=0, keepdims=True)
    between_cases = raters * np.sum(of_case**2) / (cases - 1)
    between_raters = cases * np.sum(of_rater**2) / (raters - 1)
    residual = np.sum((centred - of_case - of_rater) ** 2) / ((cases - 1) * (raters - 1))
    total = between_cases + (raters - 1) * residual + raters * (between_raters - residual) / cases
    return float((between_cases - residual) / total) if total > 1e-12 else np.nan


def weighted_kappa(confusion: Real[np.ndarray, "score score"], power: int = 2) -> float:
    """Cohen's weighted kappa.

    Args:
        confusion: Cases by the first rater's score and the second's.
        power: 2 for quadratic weights, or 1 for linear ones.

    Returns:
        1 for identical scores, and 0 for chance. NaN if all the scores are equal.

    >>> round(weighted_kappa(np.array([[20, 5], [10, 15]])), 3)
    0.4
    """
    scores = np.arange(len(confusion))
    weights = np.abs(np.subtract.outer(scores, scores)) ** power
    by_chance = confusion.sum(axis=1) @ weights @ confusion.sum(axis=0)
    return float(1 - confusion.sum() * np.sum(weights * confusion) / by_chance) if by_chance else np.nan


def count_figures(counts: Int[np.ndarray, "case 2"]) -> dict[str, float]:
    """The ICC, the mean error with and without its sign, and Bland and Altman's 95% limits of agreement."""
    errors = counts[:, 0] - counts[:, 1]
    bias, spread = errors.mean(), errors.std(ddof=1) if len(errors) > 1 else np.nan
    return {
        "icc": icc(counts),
        "mean_error": bias,
        "mean_absolute_error": np.abs(errors).mean(),
        "lower_limit": bias - _LIMIT_DEVIATIONS * spread,
        "upper_limit": bias + _LIMIT_DEVIATIONS * spread,
    }


def score_figures(scores: Int[np.ndarray, "case 2"]) -> dict[str, float]:
    """Kappa with quadratic and with linear weights, and the share of cases with the same score."""
    confusion = _confusion(scores, SCORES)
    return {
        "kappa_quadratic": weighted_kappa(confusion, 2),
        "kappa_linear": weighted_kappa(confusion, 1),
        "same_score": np.trace(confusion) / len(scores),
    }


def compare(
    first: tuple[str, Mapping[str, Rating]],
    second: tuple[str, Mapping[str, Rating]],
    patients: Mapping[str, str],
) -> Agreement:
    """Two raters' agreement over the clips that both rated, with intervals by patient.

    Args:
        first: A rater's name, and their rating of each clip.
        second: The other rater's.
        patients: Each clip's patient.
    """
    both = {clip: (rating, second[1][clip]) for clip, rating in first[1].items() if clip in second[1]}

    def paired(figure: str) -> Paired | None:
        given = {clip: _figures(pair, figure) for clip, pair in both.items()}
        clips = sorted(clip for clip, pair in given.items() if None not in pair)
        if not clips:
            return None
        values, owners = np.array([given[clip] for clip in clips]), [patients[clip] for clip in clips]
        statistics = count_figures if figure == "b_line_count" else score_figures
        figures = jackknife(lambda i: statistics(values[i]), owners, _RANGES)
        pairs, uses = np.unique(values, axis=0, return_counts=True)
        return Paired(len(clips), len(set(owners)), figures, list(map(tuple, np.c_[pairs, uses].tolist())))

    cells = [[rating.lus_score if rating.assessable else SCORES for rating in pair] for pair in both.values()]
    scored = np.array([cell for cell in cells if None not in cell], int).reshape(-1, 2)
    by_one = [(one, other) for one, other in both.values() if one.assessable != other.assessable]
    return Agreement(
        first=first[0],
        second=second[0],
        counts=paired("b_line_count"),
        scores=paired("lus_score"),
        confusion=_confusion(scored, SCORES + 1).tolist(),
        assessed_by_one=len(by_one),
        refusals_scored=sum(None not in _figures(pair, "lus_score") for pair in by_one),
    )


def _figures(pair: tuple[Rating, Rating], figure: str) -> list[int | None]:
    first, second = pair
    if figure == "lus_score":
        return [_score(first, second), _score(second, first)]
    return [first.b_line_count, second.b_line_count]


def _score(rating: Rating, other: Rating) -> int | None:
    """A rater's score, in which a refusal can count, or the sickest lungs would be left out.

    A refusal for tissue or fluid counts as 3. Any other counts as 0 if the other rater gave 3.
    """
    if rating.assessable:
        return rating.lus_score
    if rating.airless:
        return _CONSOLIDATED
    return 0 if other.lus_score == _CONSOLIDATED else None


def _confusion(scores: Int[np.ndarray, "case 2"], size: int) -> Int[np.ndarray, "score score"]:
    return np.bincount(size * scores[:, 0] + scores[:, 1], minlength=size**2).reshape(size, size)
