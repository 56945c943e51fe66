"""The lung under a flattened pleura as a distance to its air's surfaces, which is the same on any grid.

A healthy foam loses air in two ways. Its walls thicken, so that every surface moves into the air, further in
some places than in others. And whole alveoli flood, as in oedema.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import special

from lusjax.simulation.anatomy.bronchograms import bronchus_distance_m
from lusjax.simulation.anatomy.foam import Alveoli, FoamSettings, alveoli, foam_distance_m
from lusjax.simulation.anatomy.pockets import CONSOLIDATED_PERCENT, Pockets, require_reached
from lusjax.simulation.noise import Points

FAR_M = 200e-6  # distances are cut off here: only those beside a surface matter
_CLUMP_ALVEOLI = 1.3  # walls thicken alike over about twice this
_ROUGHNESS_LENGTH_M = 75e-6  # bumps are about twice as wide: the domes of alveoli
_HIGHEST_BUMP = 2.5  # in multiples of the roughness
_SAMPLE_M = np.arange(64) * 19e-6, np.arange(-256, 256) * 19e-6  # the sample whose air is counted
_SHARES = np.linspace(0, 1, 201)
_LOGIT_RANGE, _HALVINGS = 8.0, 15
_MOST_THICKENING_M = 10e-6  # beyond that which the foam's level gives

DistanceAt = Callable[[Points], np.ndarray]


class Disease(NamedTuple):
    """How a lung differs from the healthy foam, besides its patches. See `AnatomySettings`."""

    percent: float | None
    flooded_share: float
    roughness_m: float


class _Foam(NamedTuple):
    distance_m: np.ndarray
    alveoli: Alveoli | None


class SmoothLung:
    """A lung of any extent, with depths under the pleura. In 3-D it repeats, with `band`'s periods.

    Args:
        pictured: The healthy lung, in place of the `foam`.
        band: Where the mean share of air is to be the disease's `percent`.
    """

    def __init__(
        self,
        pockets: Pockets,
        foam: FoamSettings,
        pictured: DistanceAt | None,
        disease: Disease,
        band: Points,
    ) -> None:
        self.pockets, self.foam, self.disease, self.periods = pockets, foam, disease, band.periods
        self._noise = pockets.noise
        self._healthy = pictured or partial(foam_distance_m, foam, self._noise.child("foam"))
        self._clumping = 0.0 if pictured else foam.clumping
        self._band_m = band.axes[0][-1]
        self._is_even = disease.percent in (0, 100) and not pockets.patches
        if self._is_even:
            return
        planes = [band.axes[1][::4]] * (len(band.axes) - 2)
        sample = self._foam(band._replace(axes=(_SAMPLE_M[0], *planes, _SAMPLE_M[1]))).distance_m
        self._healthy_share = float(np.mean(sample < 0))
        self._shares = np.sort(np.append(_SHARES, self._healthy_share))
        self._levels_m = np.sort(np.append(np.quantile(sample, _SHARES), 0))
        self._logit = float(special.logit(self._healthy_share))
        self._thickening_m = 0.0
        if disease.percent is not None:
            self._logit, self._thickening_m = self._reach(disease.percent, band)

    def distance_m(self, points: Points) -> Float[np.ndarray, "depth *y x"]:
        """To the nearest surface, negative in air."""
        return self._under_surface(points, self.foam_distance_m(points))

    def foam_distance_m(self, points: Points) -> Float[np.ndarray, "depth *y x"]:
        """The same, as if the lung went on above its surface."""
        percent, (z_m, *_, x_m) = self.disease.percent, points.axes
        if self._is_even:
            distance_m = np.full(points.shape, -FAR_M if percent else FAR_M, np.float32)
        else:
            distance_m = _aerated(self._foam(points), *self._targets(self._logit, points))
            distance_m += self._thickening_m
        if percent is not None and percent <= CONSOLIDATED_PERCENT and z_m[-1] > self._band_m:
            bronchi_m = bronchus_distance_m(self._noise.child("bronchi"), z_m, x_m)
            bronchi_m[z_m <= self._band_m] = FAR_M
            np.minimum(distance_m, _across_y(bronchi_m, points), out=distance_m)
        if self.pockets.broken_share:
            floors_m = self.pockets.break_depths_m(self.in_period(x_m))
            airless_m = np.where(floors_m > 0, floors_m - z_m[:, None], -FAR_M).astype(np.float32)
            np.maximum(distance_m, _across_y(airless_m, points), out=distance_m)
        return distance_m.clip(-FAR_M, FAR_M, out=distance_m)

    def bumps_m(self, points: Points) -> Float[np.ndarray, "1 *y x"]:
        """How far its fine roughness lowers the surface over each of `points`."""
        plane = points._replace(axes=(np.zeros(1), *points.axes[1:]))
        bumps = self._noise.child("roughness").field(plane.over(_ROUGHNESS_LENGTH_M))
        return self.disease.roughness_m * bumps.clip(-_HIGHEST_BUMP, _HIGHEST_BUMP)

    @property
    def highest_m(self) -> float:
        """How far over the pleura's mean level air may reach."""
        return _HIGHEST_BUMP * self.disease.roughness_m

    def least_share(self, x_m: Float[np.ndarray, " x"]) -> float:
        """The least air that it is meant to have just under the pleura, at any of these places."""
        if self._is_even or self.pockets.broken_share:
            return float(self.disease.percent == 100)
        return float(np.min(self._air_shares(self._logit, np.zeros(1), x_m)))

    def in_period(self, x_m: np.ndarray) -> np.ndarray:
        """Lateral places, within the period around the probe's centre."""
        period_m = self.periods[-1]
        return x_m if period_m is None else (x_m + period_m / 2) % period_m - period_m / 2

    def _under_surface(self, points: Points, distance_m: np.ndarray) -> np.ndarray:
        depths_m = points.axes[0].astype(np.float32).reshape(-1, *[1] * (distance_m.ndim - 1))
        return np.maximum(distance_m, self.bumps_m(points) - depths_m, out=distance_m)

    def _foam(self, points: Points) -> _Foam:
        distance_m = self._healthy(points)
        if self._clumping:
            clumps = self._noise.child("clumps").field(points.over(_CLUMP_ALVEOLI * self.foam.alveolus_m))
            distance_m *= np.exp(self._clumping * clumps)
        floods = self.disease.flooded_share > 0
        return _Foam(distance_m, alveoli(self.foam, self._noise.child("foam"), points) if floods else None)

    def _air_shares(self, logit: float, z_m: np.ndarray, x_m: np.ndarray) -> Float[np.ndarray, "#depth #x"]:
        z_m, x_m = np.maximum(z_m, 0), self.in_period(x_m)
        shares = np.atleast_2d(special.expit(logit - self.pockets.logit_drops(z_m, x_m)))
        for patch in self.pockets.patches:
            shares = np.where(z_m[:, None] < patch.depths_m(x_m), patch.aeration_percent / 100, shares)
        return shares

    def _targets(self, logit: float, points: Points) -> tuple[np.ndarray, np.ndarray]:
        """The level at which the foam's surfaces lie, and the share of its alveoli that are flooded."""
        shares = self._air_shares(logit, points.axes[0], points.axes[-1])
        before_flooding = shares + self.disease.flooded_share * np.maximum(self._healthy_share - shares, 0)
        levels_m = np.interp(before_flooding, self._shares, self._levels_m)
        levels_m = np.select([shares <= 0, shares >= 1], [-1.0, 1.0], levels_m).astype(np.float32)
        flooded = 1 - shares / np.maximum(before_flooding, 1e-9)
        return _across_y(levels_m, points), _across_y(flooded.astype(np.float32), points)

    def _reach(self, percent: float, band: Points) -> tuple[float, float]:
        """The logit of the air outside any patch, for which `percent` of the band is air.

        Alveoli flood whole, which can leave too much air in a small band. So this also gives how much more
        every wall must thicken.
        """
        if percent in (0, 100):
            low = high = np.inf if percent else -np.inf
        else:
            low, high = -_LOGIT_RANGE, _LOGIT_RANGE
        foam, is_lung = self._foam(band), self._under_surface(band, np.full(band.shape, -FAR_M)) < 0

        def distances_m(logit: float) -> np.ndarray:
            return np.where(is_lung, _aerated(foam, *self._targets(logit, band)), FAR_M)

        def reached(logit: float) -> float:
            return 100 * float(np.mean(distances_m(logit) < 0))

        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            low, high = (middle, high) if reached(middle) < percent else (low, middle)
        if self.pockets.patches:
            require_reached(percent, reached(high))
        if not self.disease.flooded_share or percent in (0, 100):
            return high, 0.0
        return high, float(np.clip(-np.quantile(distances_m(high), percent / 100), 0, _MOST_THICKENING_M))


def _aerated(foam: _Foam, levels_m: np.ndarray, flooded: np.ndarray) -> np.ndarray:
    distance_m = foam.distance_m - levels_m
    if foam.alveoli is not None:
        np.maximum(distance_m, foam.alveoli.inset, out=distance_m, where=foam.alveoli.draw < flooded)
    return distance_m


def _across_y(values: Float[np.ndarray, "depth x"], points: Points) -> np.ndarray:
    return values[:, None] if len(points.axes) == 3 else values
