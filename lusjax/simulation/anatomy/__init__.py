"""A chest wall over a lung, on the solver's grid, generated from a seed or taken from pictures."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
from jaxtyping import Bool, Float, Integer, UInt8

from lusjax.errors import SettingsError
from lusjax.scan import MAP_WAVELENGTHS
from lusjax.simulation.anatomy.foam import FoamSettings, foam_air
from lusjax.simulation.anatomy.lung import AirAt, Lung, Patch
from lusjax.simulation.anatomy.tissues import Label, Tissue, Tissues
from lusjax.simulation.anatomy.wall import WallSettings, pleura_profile, wall_labels
from lusjax.simulation.noise import Noise
from lusjax.simulation.pictured import Picture, PicturedLung, PicturedWall

WAVELENGTH_M = 1540 / 5.2e6

CellIndex = tuple[slice, slice] | tuple[np.ndarray, np.ndarray]
_WHOLE = slice(None), slice(None)
_BLOCK_COLUMNS = 512  # under a sloping pleura, each block needs only its own depth of lung
_SCATTERER_SHARE = 0.25  # of the cells


@dataclass(frozen=True)
class AnatomySettings:
    """Everything about an anatomy but its seed."""

    aeration_percent: float | None = None  # mean of the mapped band; None leaves the foam healthy
    patchy: bool = False  # random de-aerated patches, 1 to 5 mm wide
    patches: tuple[Patch, ...] = ()
    wall: WallSettings = field(default_factory=WallSettings)
    foam: FoamSettings = field(default_factory=FoamSettings)
    tissues: Tissues = field(default_factory=Tissues)
    tissue_spread: float = 0.0  # 0 keeps `tissues`; 1 varies them as much as a data set does

    def __post_init__(self) -> None:
        percent, spread = self.aeration_percent, self.tissue_spread
        SettingsError.unless(
            percent is None or 10 <= percent <= 90, f"the aeration is {percent}%; it must be from 10 to 90"
        )
        SettingsError.unless(0 <= spread <= 2, f"tissue_spread is {spread:g}; it must be from 0 to 2")
        for place in (0, 1):  # no seed may take a tissue out of its limits
            self.tissues.varied(spread, partial(float, place))


@dataclass(frozen=True)
class Anatomy:
    """Row i lies at depth i × `cell_m` under the probe's face, and the middle column under its centre."""

    cell_m: float
    labels: UInt8[np.ndarray, "depth x"]
    scatterers: Float[np.ndarray, "depth x"]  # relative change of density, at an unchanged speed
    tissues: tuple[Tissue, ...]  # for each `Label`
    pleura_row: Integer[np.ndarray, " x"]  # the first row of lung, which may lie under the grid
    aeration_map: Bool[np.ndarray, "map_depth map_x"]  # air under the flattened pleura, centred like `labels`

    @property
    def x_m(self) -> Float[np.ndarray, " x"]:
        """Each column's lateral place."""
        return _columns(len(self.pleura_row) // 2) * self.cell_m

    @property
    def pleura_depth_m(self) -> Float[np.ndarray, " x"]:
        """The depth of the lung's surface in each column."""
        return self.pleura_row * self.cell_m

    @property
    def percent_aeration(self) -> float:
        """The share of air in the mapped band, from 0 to 100."""
        return 100 * float(self.aeration_map.mean())

    def table(self, name: str) -> Float[np.ndarray, " label"]:
        """One field of `Tissue`, for each `Label`."""
        return np.array([getattr(tissue, name) for tissue in self.tissues], np.float32)

    def property_map(self, name: str, window: CellIndex = _WHOLE) -> Float[np.ndarray, "rows columns"]:
        """One field of `Tissue` in each cell of `window`. The density includes the scatterers."""
        values = self.table(name)[self.labels[window]]
        return values * (1 + self.scatterers[window]) if name == "density_kg_m3" else values

    def air(self, window: CellIndex = _WHOLE) -> Bool[np.ndarray, "rows columns"]:
        """The cells of `window` whose pressure stays zero."""
        return self.labels[window] == Label.AIR


def make_anatomy(
    settings: AnatomySettings,
    seed: int,
    cell_m: float = WAVELENGTH_M / 12,
    width_m: float = 0.05,
    depth_m: float = 0.045,
    *,
    scanned_width_m: float = 0.025,
    wavelength_m: float = WAVELENGTH_M,
    lung_picture: Picture | None = None,
    wall_picture: Picture | None = None,
) -> Anatomy:
    """Build a domain of at least `width_m` by `depth_m`. Its size changes nothing in the cells that it holds.

    The aeration map, whose mean the settings give, spans `scanned_width_m` and 2.6 × `wavelength_m`.

    >>> anatomy = make_anatomy(AnatomySettings(aeration_percent=40), seed=0, width_m=0.01, depth_m=0.02)
    >>> anatomy.labels.shape, round(anatomy.percent_aeration)
    ((812, 407), 40)
    """
    SettingsError.unless(seed >= 0, f"the seed is {seed}; it must not be negative")
    noise = Noise(seed)
    rows = np.arange(int(np.ceil(depth_m / cell_m)) + 1)
    columns = _columns(int(np.ceil(width_m / 2 / cell_m)))
    depths_m = pleura_depths(settings, seed, columns * cell_m, wall_picture)
    pleura_row = np.rint(depths_m / cell_m).astype(np.int32)

    wall_rows = min(len(rows), max(pleura_row.max(), 1))
    labels = np.empty((len(rows), len(columns)), np.uint8)
    labels[:wall_rows] = (
        wall_labels(settings.wall, noise.child("wall"), cell_m, wall_rows, columns, pleura_row)
        if wall_picture is None
        else PicturedWall(wall_picture).labels(rows[:wall_rows] * cell_m, columns * cell_m)
    )

    healthy: AirAt = partial(foam_air, settings.foam, noise.child("foam"))
    if lung_picture is not None:
        healthy = PicturedLung(lung_picture)
    band = (
        np.arange(round(MAP_WAVELENGTHS * wavelength_m / cell_m)),
        _columns(int(scanned_width_m / 2 / cell_m)),
    )
    lung = Lung(healthy, noise.child("lung"), cell_m, settings.patchy, settings.patches)
    air_at = lung.aerate(settings.aeration_percent, band)
    for start in range(0, len(columns), _BLOCK_COLUMNS):
        block = slice(start, start + _BLOCK_COLUMNS)
        heights = np.maximum(len(rows) - pleura_row[block], 0)
        if heights.any():
            flat = np.where(air_at(rows[: heights.max()], columns[block]), Label.AIR, Label.LUNG)
            for column, height in enumerate(heights):
                labels[len(rows) - height :, start + column] = flat[:height, column]

    tissues = settings.tissues.varied(
        settings.tissue_spread, noise.child("tissues").generator().random
    ).table()
    speckle = np.array([tissue.speckle for tissue in tissues], np.float32)
    speckle[Label.AIR] = 0
    if settings.wall.uniform and wall_picture is None:
        speckle[Label.MUSCLE] = 0
    scatterers = _scatterers(noise.child("speckle"), rows, columns) * speckle[labels]
    return Anatomy(cell_m, labels, scatterers, tissues, pleura_row, air_at(*band))


def pleura_depths(
    settings: AnatomySettings, seed: int, x_m: Float[np.ndarray, " x"], wall_picture: Picture | None = None
) -> Float[np.ndarray, " x"]:
    """Where `make_anatomy` will put the lung's surface, to half a cell: enough to size a domain first."""
    if wall_picture is not None:
        return PicturedWall(wall_picture).pleura_profile(x_m)
    return pleura_profile(settings.wall, Noise(seed).child("pleura"), x_m)


def _columns(half: int) -> np.ndarray:
    return np.arange(-half, half + 1)


def _scatterers(noise: Noise, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Strengths of mean 0 and variance 1, of which most are zero."""
    draw = noise.uniform(rows, columns) - 0.5
    draw *= np.abs(draw) < _SCATTERER_SHARE / 2
    return draw * (12 / _SCATTERER_SHARE**3) ** 0.5
