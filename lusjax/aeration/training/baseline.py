"""What LUNA has to beat: a constant, and a ridge regression on the envelope of the B-mode's own lines."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from lusjax.aeration.domain import Kind, kind_of
from lusjax.aeration.luna import tiles
from lusjax.aeration.sequence import LEAST_EVENTS
from lusjax.aeration.training.luna import LunaExample
from lusjax.aeration.window import EchoWindow

_SPANS = [0, 4, 6, 8, 10, 12, 14, 17, 20, 24, 30, 38, 48]  # where each span of periods starts
_RIDGE = 3.0


@dataclass(frozen=True)
class Baselines:
    """Both give a percent, and are fitted on LUNA's training scans."""

    constant: float
    coefficients: tuple[float, ...]
    intercept: float

    @classmethod
    def fit(cls, examples: Iterable[tuple[EchoWindow, float]]) -> "Baselines":
        """From windows and their percents."""
        features, percents = map(
            np.array, zip(*((_features(w), percent) for w, percent in examples), strict=True)
        )
        mean, spread = features.mean(axis=0), features.std(axis=0) + 1e-6
        x = (features - mean) / spread
        gram = x.T @ x + _RIDGE * np.eye(len(mean))
        coefficients = np.linalg.solve(gram, x.T @ (percents - percents.mean())) / spread
        return cls(
            float(percents.mean()), tuple(coefficients.tolist()), float(percents.mean() - mean @ coefficients)
        )

    def regression(self, window: EchoWindow) -> float:
        return float(np.clip(_features(window) @ self.coefficients + self.intercept, 0, 100))


def fit_baselines(examples: Sequence[LunaExample], told: bool) -> dict[Kind, Baselines]:
    """Baselines for each kind of scan that LUNA is calibrated for. They do not use the elevation."""
    kinds = [None if each.astray else kind_of(each.window, told).partition(",")[0] for each in examples]
    fitted: dict[Any, Baselines] = {}
    for kind in sorted(set(filter(None, kinds))):
        members = (examples[index] for index, own in enumerate(kinds) if own == kind)
        fitted[kind] = Baselines.fit((each.window, 100 * each.air.mean()) for each in members)
    return fitted | {"3-D, unknown elevation": fitted["3-D"]} if "3-D" in fitted else fitted


def _features(window: EchoWindow) -> Float[np.ndarray, " feature"]:
    """The mean and the spread over beams of each span's level, relative to the pleura, and the geometry."""
    power = np.abs(window.echoes.mean(axis=2)).astype(float) ** 2
    spans = np.add.reduceat(power, _SPANS, axis=1)[tiles(len(power), LEAST_EVENTS)]
    levels = np.log(spans / spans.mean(axis=1, keepdims=True).max(axis=2, keepdims=True) + 1e-6)
    geometry = [np.log(window.pleura).mean(), np.abs(window.focus - window.pleura).mean()]
    return np.concatenate([levels.mean(axis=(0, 1)), levels.std(axis=1).mean(axis=0), geometry])
