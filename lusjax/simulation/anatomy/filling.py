"""The air under a pleura, on the solver's grid: as a staircase of cells, or smooth in 2-D or in 3-D."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Integer, Shaped

from lusjax.errors import SettingsError
from lusjax.scan import MAP_WAVELENGTHS
from lusjax.simulation.anatomy.foam import foam_air, foam_like
from lusjax.simulation.anatomy.lung import AirAt, Lung
from lusjax.simulation.anatomy.pockets import Pockets
from lusjax.simulation.anatomy.settings import AnatomySettings
from lusjax.simulation.anatomy.smooth_lung import FAR_M, Disease, SmoothLung
from lusjax.simulation.anatomy.tile import GAP_WAVELENGTHS, POINTS_A_CELL, Place, Tile, planes_m, tile_cells
from lusjax.simulation.anatomy.wall import runs
from lusjax.simulation.noise import Noise, Points
from lusjax.simulation.pictured import Picture, PicturedLung, PicturedStack

_BLOCK_COLUMNS = 512  # under a sloping pleura, each block needs only its own depth of lung
_BAND_POINTS = {2: 36, 3: 12}  # points a wavelength at which the aeration is set, on any grid
_OF_THE_LUNG = (
    "aeration_percent",
    "patchy",
    "patches",
    "foam",
    "broken_pleura_share",
    "flooded_share",
    "roughness_m",
)


class Frame(NamedTuple):
    """The grid that a lung fills. Its columns are centred on the probe."""

    cell_m: float
    wavelength_m: float
    rows: int
    surface_m: Float[np.ndarray, " x"]
    scanned_width_m: float

    @property
    def columns(self) -> Integer[np.ndarray, " x"]:
        return centred(len(self.surface_m) // 2)

    @property
    def pleura_row(self) -> Integer[np.ndarray, " x"]:
        return np.rint(self.surface_m / self.cell_m).astype(np.int32)

    @property
    def band(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows under the pleura, and the columns, of the aeration map."""
        rows = round(MAP_WAVELENGTHS * self.wavelength_m / self.cell_m)
        return np.arange(rows), centred(int(self.scanned_width_m / 2 / self.cell_m))


class Air(NamedTuple):
    """A lung's air.

    Attributes:
        cells: Those whose centre is in air. In 3-D, in the scan's plane.
        pockets: Its patches and breaks, which lie at `pockets_x_m` for each column.
    """

    cells: Bool[np.ndarray, "depth x"]
    aeration_map: Shaped[np.ndarray, "map_depth map_x"]
    pockets: Pockets
    pockets_x_m: Float[np.ndarray, " x"]
    distance_m: Float[np.ndarray, "fine_depth fine_x"] | None = None
    tile: Tile | None = None


def centred(half: int) -> Integer[np.ndarray, " x"]:
    """From −`half` to `half`."""
    return np.arange(-half, half + 1)


def staircase_air(settings: AnatomySettings, seed: int, frame: Frame, picture: Picture | None) -> Air:
    """The paper's air, in which each cell is air or tissue."""
    SettingsError.unless(not settings.flooded_share, 'flooded_share needs air_surfaces = "smooth"')
    healthy: AirAt = partial(foam_air, settings.foam, Noise(seed).child("foam"))
    pockets = _pockets(settings, seed)
    lung = Lung(PicturedLung(_section(picture)) if picture else healthy, frame.cell_m, pockets)
    air_at = lung.aerate(settings.aeration_percent, frame.band)
    cells = np.zeros((frame.rows, len(frame.columns)), bool)
    _hang(cells, frame.pleura_row, lambda rows, block: air_at(np.arange(rows), frame.columns[block]))
    return Air(cells, air_at(*frame.band), pockets, frame.columns * frame.cell_m)


def smooth_air(settings: AnatomySettings, seed: int, frame: Frame, picture: Picture | None) -> Air:
    """Smooth air in 2-D, as a distance on `POINTS_A_CELL` points along each cell."""
    pictured = PicturedLung(_section(picture)).distance_m if picture else None
    band = _band(frame.wavelength_m, frame.scanned_width_m)
    lung = SmoothLung(_pockets(settings, seed), settings.foam, pictured, _disease(settings), band)
    step_m = frame.cell_m / POINTS_A_CELL
    z_m, x_m = _fine(np.arange(frame.rows) + 0.5) * frame.cell_m, _fine(frame.columns) * frame.cell_m
    surface_m = np.interp(x_m, frame.columns * frame.cell_m, frame.surface_m)

    # The foam follows the surface by whole points, and starts high enough for its roughness.
    centre_m, over = frame.surface_m[len(frame.surface_m) // 2], int(lung.highest_m / step_m) + 2
    centre_row = int(centre_m / step_m) - over
    first_rows = np.maximum(centre_row + np.rint((surface_m - centre_m) / step_m).astype(int), 0)

    def foam_m(rows: int, block: slice) -> np.ndarray:
        depths_m = (centre_row + 0.5 + np.arange(rows)) * step_m - centre_m
        return lung.foam_distance_m(Points((depths_m, x_m[block])))

    distance_m = np.full((len(z_m), len(x_m)), FAR_M, np.float32)
    _hang(distance_m, first_rows, foam_m)
    surface_m = (surface_m + lung.bumps_m(Points((z_m, x_m)))).astype(np.float32)
    near = slice(first_rows.min(), int((surface_m.max() + FAR_M) / step_m))
    np.maximum(distance_m[near], np.minimum(surface_m - z_m[near, None], FAR_M), out=distance_m[near])

    rows, columns = frame.band
    mapped = lung.distance_m(Points((_fine(rows + 0.5) * frame.cell_m, _fine(columns) * frame.cell_m))) <= 0
    shares = mapped.reshape(len(rows), POINTS_A_CELL, len(columns), POINTS_A_CELL).mean(
        axis=(1, 3), dtype="f"
    )
    centres = slice(POINTS_A_CELL // 2, None, POINTS_A_CELL)
    return Air(
        distance_m[centres, centres] <= 0, shares, lung.pockets, frame.columns * frame.cell_m, distance_m
    )


def tiled_air(
    settings: AnatomySettings,
    seed: int,
    frame: Frame,
    picture: Picture | None,
    depth_m: float,
    place: Place | None,
) -> Air:
    """Smooth air in 3-D, as a tile of `depth_m`. With a `place`, the aeration is set over the whole tile."""
    cell_m, wavelength_m = frame.cell_m, frame.wavelength_m
    height, width = tile_cells(cell_m, wavelength_m, frame.scanned_width_m)
    band_m = width * cell_m if place else frame.scanned_width_m
    place = place or Place(seed)
    if picture and not picture.is_stack:
        section, percent = PicturedLung(picture).flattened, settings.aeration_percent
        foam = replace(foam_like(section, picture.pixel_m), clumping=settings.foam.clumping)
        percent = 100 * float(section.mean()) if percent is None else percent
        settings = replace(settings, foam=foam, aeration_percent=percent)
        picture = None
    own = AnatomySettings(**{name: getattr(settings, name) for name in _OF_THE_LUNG})
    given = own, place.seed, wavelength_m, band_m, (None, height * cell_m, width * cell_m)
    lung = _tiled_lung.__wrapped__(*given, PicturedStack(picture)) if picture else _tiled_lung(*given)
    SettingsError.unless(
        lung.highest_m <= GAP_WAVELENGTHS * wavelength_m - cell_m,
        f"roughness_m is {settings.roughness_m:g}, which is too rough for a 3-D scan at this frequency; "
        "use wall.pleura_roughness_m",
    )
    identity = hashlib.sha256(repr((given, cell_m, picture and picture[1:])).encode())
    identity.update(picture.pixels.tobytes() if picture else b"")
    shift = int(place.y * height), int(place.x * width)
    shape = round(GAP_WAVELENGTHS * wavelength_m / cell_m) + round(depth_m / cell_m), height, width
    tile = Tile(lung, cell_m, wavelength_m, shape, shift, settings.elevation_tilt_deg, identity.hexdigest())

    def air_at(rows: np.ndarray, y_m: np.ndarray, columns: np.ndarray) -> np.ndarray:
        places_m = (rows + 0.5) * cell_m, y_m, (columns + shift[1]) * cell_m
        return lung.distance_m(Points(places_m, lung.periods)) <= 0

    cells, plane_m = np.zeros((frame.rows, len(frame.columns)), bool), np.array([shift[0] * cell_m])
    _hang(cells, frame.pleura_row, lambda n, block: air_at(np.arange(n), plane_m, frame.columns[block])[:, 0])
    shares = air_at(frame.band[0], planes_m(height * cell_m), frame.band[1]).mean(axis=1, dtype="f")
    return Air(cells, shares, lung.pockets, lung.in_period((frame.columns + shift[1]) * cell_m), tile=tile)


@lru_cache(4)
def _tiled_lung(
    settings: AnatomySettings,
    seed: int,
    wavelength_m: float,
    band_m: float,
    periods_m: tuple[None, float, float],
    stack: PicturedStack | None = None,
) -> SmoothLung:
    z_m, x_m = _band(wavelength_m, band_m, dimensions=3).axes
    band = Points((z_m, planes_m(periods_m[1]), x_m), periods_m)
    pictured = stack.distance_m if stack else None
    return SmoothLung(_pockets(settings, seed), settings.foam, pictured, _disease(settings), band)


def _pockets(settings: AnatomySettings, seed: int) -> Pockets:
    # The air of a pneumothorax hides the lung's surface, broken or not.
    broken_share = 0 if settings.aeration_percent == 100 else settings.broken_pleura_share
    return Pockets(Noise(seed).child("lung"), settings.patchy, settings.patches, broken_share)


def _disease(settings: AnatomySettings) -> Disease:
    percent = settings.aeration_percent
    return Disease(percent, settings.flooded_share, 0.0 if percent == 100 else settings.roughness_m)


def _band(wavelength_m: float, width_m: float, dimensions: int = 2) -> Points:
    points = _BAND_POINTS[dimensions]
    step_m = wavelength_m / points
    each = points // _BAND_POINTS[3]  # to a cell of the default grid, whose map it then covers exactly
    depths = np.arange(each * round(MAP_WAVELENGTHS * points / each)) + 0.5
    half = each * int(width_m / 2 / step_m / each) + each // 2
    return Points((depths * step_m, centred(half) * step_m))


def _section(picture: Picture) -> Picture:
    """A 2-D scan takes a stack's middle page."""
    pixels = picture.pixels
    return picture._replace(pixels=pixels[len(pixels) // 2]) if picture.is_stack else picture


def _fine(cells: np.ndarray) -> np.ndarray:
    return (cells[:, None] + (np.arange(POINTS_A_CELL) - POINTS_A_CELL // 2) / POINTS_A_CELL).ravel()


def _hang(
    whole: np.ndarray, first_rows: Integer[np.ndarray, " x"], flat: Callable[[int, slice], np.ndarray]
) -> None:
    """Fill each column from its first row down. `flat(rows, block)` gives values under a flat pleura."""
    for start in range(0, len(first_rows), _BLOCK_COLUMNS):
        block = slice(start, start + _BLOCK_COLUMNS)
        heights = np.maximum(len(whole) - first_rows[block], 0)
        if heights.any():
            values = flat(heights.max(), block)
            for run, height in runs(heights):
                whole[len(whole) - height :, block][:, run] = values[:height, run]
