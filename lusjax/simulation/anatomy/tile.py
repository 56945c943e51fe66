"""A 3-D lung: a flat tile of foam that repeats along the probe and across it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from lusjax.simulation.anatomy.smooth_lung import SmoothLung
from lusjax.simulation.noise import Points, linear_weights, mixed

POINTS_A_CELL = 3
SPAN_WAVELENGTHS = 16  # a tile is a whole number of these wide; sound strays half as far from where it enters
HEIGHT_WAVELENGTHS = 10  # across the scan's plane. Elevation beams are 3 to 11 wavelengths high.
GAP_WAVELENGTHS = 0.5  # of tissue over the surface, which has room for its roughness
_FOAM_POINTS_A_WAVELENGTH = 24  # the foam is drawn on these, and interpolated to the grid
_PLANES = 16  # over which the air is averaged
# (air, depth): with more than that share of air everywhere, only that share of the depth is solved.
_DEPTH_SHARES = ((0.55, 0.4), (0.3, 0.6))


class Place(NamedTuple):
    """Which lung a scan sees, and where: the probe's centre lies at these shares of the tile's sides."""

    seed: int
    y: float = 0.0
    x: float = 0.0


@dataclass(frozen=True)
class Tile:
    """The foam on a grid. The first `gap` rows lie over the surface. Cell i is at i × `cell_m` in x or y.

    Attributes:
        shape: Its rows, and its cells along y and x.
        shift: The cell, along y and x, that lies under the probe's centre.
        tilt_deg: Of its surface, out of the scan's plane.
        identity: A hash, which is the same for the same foam on the same grid.
    """

    lung: SmoothLung
    cell_m: float
    wavelength_m: float
    shape: tuple[int, int, int]
    shift: tuple[int, int]
    tilt_deg: float
    identity: str

    @property
    def gap(self) -> int:
        return round(GAP_WAVELENGTHS * self.wavelength_m / self.cell_m)

    @property
    def spans(self) -> int:
        return round(self.shape[2] * self.cell_m / self.wavelength_m / SPAN_WAVELENGTHS)

    @property
    def rows_reached(self) -> int:
        """How many of its rows sound gets into. Flooded alveoli let it through at any aeration."""
        least = self.lung.least_share(np.arange(self.shape[2]) * self.cell_m)
        least -= self.lung.disease.flooded_share / 3
        share = next((depth for air, depth in _DEPTH_SHARES if least > air), 1)
        return self.gap + round(share * (self.shape[0] - self.gap))

    def distance_m(self, rows: int | None = None) -> Float[np.ndarray, "z y x"]:
        """The distance to the nearest surface, on `POINTS_A_CELL` points a cell, in the first `rows`."""
        counts, step_m = (
            (rows or self.shape[0], *self.shape[1:]),
            self.wavelength_m / _FOAM_POINTS_A_WAVELENGTH,
        )
        fine = [((np.arange(POINTS_A_CELL * n) + 0.5) / POINTS_A_CELL - 0.5) * self.cell_m for n in counts]
        fine[0] += (0.5 - self.gap) * self.cell_m
        top_m = -self.lung.highest_m - 2 * step_m
        depths_m = np.arange(top_m, fine[0][-1] + step_m, step_m)
        drawn = [depths_m]
        weights = [linear_weights(np.clip((fine[0] - top_m) / step_m, 0, None), len(depths_m))]
        for places_m, period_m in zip(fine[1:], self.lung.periods[1:], strict=True):
            count = round(float(period_m or 0) / step_m)
            drawn.append(np.linspace(0, period_m or 0, count, endpoint=False))
            weights.append(linear_weights(places_m / drawn[-1][1], count))
        foam_m = mixed(weights, self.lung.foam_distance_m(Points(tuple(drawn), self.lung.periods)))
        over_m = (
            self.lung.bumps_m(Points(tuple(fine), self.lung.periods)) - fine[0].astype("f")[:, None, None]
        )
        return np.maximum(foam_m, over_m, out=over_m)


def tile_cells(cell_m: float, wavelength_m: float, scanned_width_m: float) -> tuple[int, int]:
    """The cells along y and x, of a tile that is at least as wide as the scan."""
    points = wavelength_m / cell_m
    spans = int(np.ceil(scanned_width_m / wavelength_m / SPAN_WAVELENGTHS - 1e-6))
    return round(HEIGHT_WAVELENGTHS * points), spans * round(SPAN_WAVELENGTHS * points)


def planes_m(height_m: float) -> Float[np.ndarray, " y"]:
    """The places of planes that are spread evenly across a tile's height."""
    return np.arange(_PLANES) * height_m / _PLANES
