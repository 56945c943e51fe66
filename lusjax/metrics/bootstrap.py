"""Intervals that resample patients, since one patient's clips resemble each other."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Int
from scipy.special import ndtr, stdtrit

RESAMPLES = 2000
MIN_PATIENTS = 5  # Fewer have too few distinct resamples to show how a figure varies.
_TAIL = 0.025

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
    expanded: bool = False,
) -> dict[str, Estimate]:
    """Each figure of `statistics`, with its percentile interval over resamples of whole patients.

    There is no interval from fewer than `MIN_PATIENTS`, or where every resample gives the same figure.

    Args:
        statistics: Gives named figures for the cases at some indices, with NaN for one that is undefined.
            Such resamples are left out of that figure's interval.
        patients: Each case's patient.
        expanded: Whether to widen the percentiles as Student's t widens a normal interval, for few patients.
    """
    numbers: dict[Hashable, int] = {}
    patient_of = np.array([numbers.setdefault(patient, len(numbers)) for patient in patients], int)
    cases, size, rng = np.arange(len(patients)), len(numbers), np.random.default_rng(seed)
    draws, tail = [], _TAIL
    if size >= MIN_PATIENTS:
        for _ in range(resamples):
            times_drawn = np.bincount(rng.integers(size, size=size), minlength=size)
            draws.append(statistics(cases.repeat(times_drawn[patient_of])))
        if expanded:
            tail = ndtr(math.sqrt(size / (size - 1)) * stdtrit(size - 1, _TAIL))
    whole = statistics(cases)
    return {name: _estimate(value, [draw[name] for draw in draws], tail) for name, value in whole.items()}


def _estimate(value: float, draws: list[float], tail: float) -> Estimate:
    if np.isnan(value):
        return Estimate(None)
    if np.isnan(draws).all():
        return Estimate(float(value))
    low, high = np.nanquantile(draws, (tail, 1 - tail)).tolist()
    return Estimate(float(value), None if math.isclose(low, high, abs_tol=1e-9) else (low, high))
