"""The lung under a flattened pleura: a healthy foam, taken to an aeration.

The paper turns random air cells that touch tissue into tissue, layer after layer, or the reverse, until the
aeration is reached. That is the same as ordering the cells by their taxicab distance from the alveolar
surface, breaking ties at random, and keeping air in the first so many. One order then serves every aeration,
and one that changes from place to place.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Integer
from scipy import special

from lusjax.errors import SettingsError
from lusjax.simulation.anatomy.bronchograms import bronchograms
from lusjax.simulation.noise import Noise

AirAt = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Whether the healthy lung holds air, on the grid of these depths under the pleura and lateral places."""

_LAYERS = 24  # cells further than this from a surface count as one layer
_SAMPLE = np.arange(96), np.arange(-384, 384)  # the rows and columns on which the layers are counted
_MOST_AIR = 0.97  # beside a patch
_ANY_SCORE = 100.0  # beyond every cell's, but for those in patches
DEEPEST_BREAK_M = 2.2e-3  # of the airless pockets under a broken pleura
CONSOLIDATED_PERCENT = 5  # lung with no more air than this is a consolidation


@dataclass(frozen=True)
class Patch:
    """A pocket under the pleura with an aeration of its own."""

    x_m: float = 0.0
    width_m: float = 2e-3
    depth_m: float = 2e-3
    aeration_percent: float = 15.0

    def __post_init__(self) -> None:
        SettingsError.unless(
            abs(self.x_m) <= 0.1, f"a patch's x_m is {self.x_m:g}; it must be within 0.1 of the centre"
        )
        for name, high in (("width_m", 0.1), ("depth_m", 0.1), ("aeration_percent", 100)):
            value = getattr(self, name)
            SettingsError.unless(
                0 <= value <= high, f"a patch's {name} is {value:g}; it must be from 0 to {high}"
            )

    def depths_m(self, x_m: Float[np.ndarray, " x"]) -> Float[np.ndarray, " x"]:
        """How far under the pleura it reaches at each place."""
        return _pocket(x_m - self.x_m, self.width_m, self.depth_m)


@dataclass(frozen=True)
class Lung:
    """A lung of any extent. Rows count cells from the pleura, and columns from the probe's centre."""

    healthy: AirAt
    noise: Noise
    cell_m: float
    patchy: bool = False
    patches: tuple[Patch, ...] = ()
    broken_share: float = 0.0

    def aerate(
        self, percent: float | None, band: tuple[np.ndarray, np.ndarray]
    ) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """The air at any (rows, columns), when `percent` of `band` is air. None keeps the healthy foam.

        The pockets under a broken pleura come on top of that, and take their air from it.
        """
        foam = self._foam(percent, band)
        consolidated = percent is not None and percent <= CONSOLIDATED_PERCENT

        def air_at(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
            air = foam(rows, columns)
            if consolidated:
                under_band = rows[:, None] > band[0][-1]
                air |= under_band & bronchograms(self.noise.child("bronchi"), self.cell_m, rows, columns)
            if self.broken_share:
                air &= rows[:, None] * self.cell_m >= self.break_depths_m(columns * self.cell_m)
            return air

        return air_at

    def break_depths_m(self, x_m: Float[np.ndarray, " x"]) -> Float[np.ndarray, " x"]:
        """How deep the lung is airless where the pleura is broken: pockets 1 to 3 mm wide. Elsewhere, 0."""
        if not self.broken_share:
            return np.zeros(len(x_m))
        rng = self.noise.child("breaks").generator()
        width_m, gap, depth_m = rng.uniform(
            [1e-3, 0.5, 0.8e-3], [3e-3, 1.5, DEEPEST_BREAK_M], size=(400, 3)
        ).T
        return _scattered_pockets(x_m, width_m, 2e-3 * gap * (1 / self.broken_share - 1), depth_m)[1]

    def _foam(self, percent: float | None, band: tuple[np.ndarray, np.ndarray]) -> AirAt:
        if percent in (0, 100) and not self.patches:
            return lambda rows, columns: np.full((len(rows), len(columns)), percent == 100)
        counts = np.bincount(self._layer(*_SAMPLE).ravel(), minlength=2 * _LAYERS) + 0.01
        shares = np.append(0, np.cumsum(counts) / counts.sum())
        level = special.logit(shares[_LAYERS])
        if percent is not None:
            scores = self._scores(shares, *band)
            level = _level(scores, percent)
            reached = 100 * np.mean(scores <= level)
            SettingsError.unless(
                abs(reached - percent) <= 1,
                f"an aeration of {percent:g}% is out of reach with these patches, the nearest is "
                f"{reached:.0f}%; narrow them, scan more events or give no aeration",
            )
        return lambda rows, columns: self._scores(shares, rows, columns) <= level

    def _layer(
        self, rows: Integer[np.ndarray, " depth"], columns: Integer[np.ndarray, " x"]
    ) -> Integer[np.ndarray, "depth x"]:
        """From 0, deep in the air, to 2 × `_LAYERS` − 1, deep in the tissue."""
        z_m, x_m = (np.arange(at[0] - _LAYERS, at[-1] + _LAYERS + 1) * self.cell_m for at in (rows, columns))
        air = self.healthy(z_m, x_m)
        surface = np.zeros_like(air)
        for here, across in ((surface, air), (surface.T, air.T)):
            change = across[1:] != across[:-1]
            here[1:] |= change
            here[:-1] |= change
        inner = (slice(_LAYERS, -_LAYERS),) * 2
        steps = _steps_from(surface)[inner]
        return np.where(air[inner], _LAYERS - 1 - steps, _LAYERS + steps)

    def _scores(
        self, shares: np.ndarray, rows: Integer[np.ndarray, " depth"], columns: Integer[np.ndarray, " x"]
    ) -> Float[np.ndarray, "depth x"]:
        """The logit of the aeration at which each cell fills with air; infinite where a patch decides."""
        layer, ties = self._layer(rows, columns), self.noise.child("ties").uniform(rows, columns)
        order = np.clip(shares.take(layer) + np.diff(shares).take(layer) * ties, 1e-12, 1 - 1e-12)
        scores = np.log(order / (1 - order))
        z_m, x_m = rows * self.cell_m, columns * self.cell_m
        if self.patchy:
            scores += _random_patches(self.noise.child("patches"), z_m, x_m)
        for patch in self.patches:
            inside = z_m[:, None] < patch.depths_m(x_m)
            scores[inside] = np.where(100 * order[inside] < patch.aeration_percent, -np.inf, np.inf)
        return scores


def _steps_from(surface: Bool[np.ndarray, "depth x"]) -> Integer[np.ndarray, "depth x"]:
    """The taxicab distance, to `_LAYERS` − 1 at most. Leaps that double take a tenth of SciPy's time."""
    steps = ~surface * np.uint8(_LAYERS - 1)
    for lines in (steps, steps.T):
        for leap in (2**power for power in range(_LAYERS.bit_length())):
            np.minimum(lines[leap:], lines[:-leap] + leap, out=lines[leap:])
            np.minimum(lines[:-leap], lines[leap:] + leap, out=lines[:-leap])
    return steps


def _level(scores: np.ndarray, percent: float) -> float:
    """The score below which `percent` of the cells lie, as nearly as the cells outside patches allow."""
    free = scores[np.isfinite(scores)]
    if percent in (0, 100):
        return _ANY_SCORE if percent else -_ANY_SCORE
    if not free.size:
        return special.logit(percent / 100)
    share = (percent / 100 * scores.size - np.isneginf(scores).sum()) / free.size
    return np.quantile(free, np.clip(share, 0, max(_MOST_AIR, percent / 100)))


def _pocket(x_m: np.ndarray, width_m: np.ndarray | float, depth_m: np.ndarray | float) -> np.ndarray:
    """The floor of a shape that hangs from the pleura at x = 0, with steep sides and a rounded bottom."""
    across = np.minimum(2 * np.abs(x_m) / np.maximum(width_m, 1e-9), 1)
    return depth_m * (1 - across**4) ** 0.25


def _scattered_pockets(
    x_m: np.ndarray, width_m: np.ndarray, gap_m: np.ndarray, depth_m: np.ndarray
) -> tuple[Integer[np.ndarray, " x"], Float[np.ndarray, " x"]]:
    """Pockets in a row from 0.4 m left of the probe: the last one begun at each place, and its floor."""
    starts_m = np.cumsum(width_m + gap_m) - width_m - gap_m - 0.4
    pocket = np.searchsorted(starts_m, x_m) - 1
    return pocket, _pocket(x_m - starts_m[pocket] - width_m[pocket] / 2, width_m[pocket], depth_m[pocket])


def _random_patches(noise: Noise, z_m: np.ndarray, x_m: np.ndarray) -> Float[np.ndarray, "depth x"]:
    """How far the logit of the aeration drops: patches 1 to 5 mm wide, with 1 to 8 mm between them."""
    width_m, gap_m, depth_m, drop = (
        noise.generator().uniform([1e-3, 1e-3, 1.5e-3, 1], [5e-3, 8e-3, 6e-3, 4], size=(128, 4)).T
    )
    patch, floor_m = _scattered_pockets(x_m, width_m, gap_m, depth_m)
    return (z_m[:, None] < floor_m) * drop[patch]
