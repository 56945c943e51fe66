"""Intervals that resample patients, since one patient's clips resemble each other."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Int
from scipy.special import stdtrit

RESAMPLES = 2000
MIN_PATIENTS = 5  # Fewer have too few distinct resamples to show how a figure varies.
_TAIL = 0.025
_MOST_GROUPS = 1000  # More patients are left out in groups, so that time grows only with the cases.

Statistics = Callable[[Int[np.ndarray, " case"]], Mapping[str, float]]


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval. Each is None where the data does not define it."""

    value: float | None
    interval_95: tuple[float, float] | None = None

    def __str__(self) -> str:
        if self.value is None:
            return "undefined"
        if self.interval_95 is None:
            return f"{self.value:.3f}"
        low, high = self.interval_95
        if round(low, 2) == round(high, 2):  # Rounded outwards, it does not look like certainty.
            low, high = math.floor(100 * low) / 100, math.ceil(100 * high) / 100
        return f"{self.value:.3f} ({low:.2f}{' to ' if low < 0 else '-'}{high:.2f})"


def bootstrap(
    statistics: Statistics,
    patients: Sequence[Hashable],
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> dict[str, Estimate]:
    """Each figure of `statistics`, with its percentile interval over resamples of whole patients.

    There is no interval from fewer than `MIN_PATIENTS`, or where every resample gives the same figure.

    Args:
        statistics: Gives named figures for the cases at some indices, with NaN for one that is undefined.
            Such resamples are left out of that figure's interval.
        patients: Each case's patient.
    """
    patient_of, size = _numbered(patients)
    cases, rng, draws = np.arange(len(patients)), np.random.default_rng(seed), []
    for _ in range(resamples if size >= MIN_PATIENTS else 0):
        times_drawn = np.bincount(rng.integers(size, size=size), minlength=size)
        draws.append(statistics(cases.repeat(times_drawn[patient_of])))
    whole = statistics(cases)
    return {name: _estimate(value, [draw[name] for draw in draws]) for name, value in whole.items()}


def jackknife(
    statistics: Statistics, patients: Sequence[Hashable], ranges: Mapping[str, tuple[float, float]]
) -> dict[str, Estimate]:
    """Each figure of `statistics`, with Student's interval from leaving out one patient at a time.

    For smooth figures of few patients, this holds the true value more often than `bootstrap` does. There is
    no interval from fewer than `MIN_PATIENTS`, or where leaving one out never changes the figure, or ever
    leaves it undefined.

    Args:
        statistics: Gives named figures for the cases at some indices, with NaN for one that is undefined.
        patients: Each case's patient.
        ranges: The least and the most that a figure can be, for those that are bounded.
    """
    patient_of, size = _numbered(patients)
    groups = min(size, _MOST_GROUPS) if size >= MIN_PATIENTS else 0
    partial = [statistics(np.flatnonzero(patient_of % groups != group)) for group in range(groups)]

    def estimate(name: str, value: float) -> Estimate:
        if np.isnan(value):
            return Estimate(None)
        error = np.sqrt((groups - 1) * np.var([figures[name] for figures in partial])) if partial else np.nan
        if not error > 1e-9:
            return Estimate(float(value))
        reach = error * stdtrit(groups - 1, 1 - _TAIL)
        least, most = ranges.get(name, (-np.inf, np.inf))
        return Estimate(float(value), (float(max(value - reach, least)), float(min(value + reach, most))))

    return {name: estimate(name, value) for name, value in statistics(np.arange(len(patients))).items()}


def _numbered(patients: Sequence[Hashable]) -> tuple[Int[np.ndarray, " case"], int]:
    """The number of each case's patient, and how many patients there are."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(patient, len(numbers)) for patient in patients], int), len(numbers)


def _estimate(value: float, draws: list[float]) -> Estimate:
    if np.isnan(value):
        return Estimate(None)
    if np.isnan(draws).all():
        return Estimate(float(value))
    low, high = np.nanquantile(draws, (_TAIL, 1 - _TAIL)).tolist()
    return Estimate(float(value), None if math.isclose(low, high, abs_tol=1e-9) else (low, high))
