"""A chest wall over a lung, on the solver's grid, generated from a seed or taken from pictures."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

import numpy as np
from jaxtyping import Bool, Float, Integer, Shaped, UInt8

from lusjax.errors import SettingsError
from lusjax.scan import Truth
from lusjax.simulation.anatomy.filling import Air, Frame, centred, smooth_air, staircase_air, tiled_air
from lusjax.simulation.anatomy.pockets import CONSOLIDATED_PERCENT
from lusjax.simulation.anatomy.ribs import rib_depths
from lusjax.simulation.anatomy.settings import OPAQUE_PERCENT, AnatomySettings
from lusjax.simulation.anatomy.speckle import SITES_A_WAVELENGTH, scatterers_of
from lusjax.simulation.anatomy.tile import Place, Tile
from lusjax.simulation.anatomy.tissues import Label, Tissue
from lusjax.simulation.anatomy.wall import WallSettings, pleura_profile, wall_labels
from lusjax.simulation.noise import Noise
from lusjax.simulation.pictured import Picture, PicturedWall

__all__ = ["OPAQUE_PERCENT", "Anatomy", "AnatomySettings", "make_anatomy", "pleura_depths"]

WAVELENGTH_M = 1540 / 5.2e6

CellIndex = tuple[slice, slice] | tuple[np.ndarray, np.ndarray]
_WHOLE = slice(None), slice(None)
_THICK_PLEURA_M = 0.5e-3
_INFLAMED_SPECKLE = 4.0  # how much more a thick, rough pleura scatters than a healthy one
_VISCERAL_PLEURA_M = 0.1e-3  # what stays on the lung when fluid parts it from the wall


@dataclass(frozen=True)
class Anatomy:
    """Tissue on a grid. Row i is i × `cell_m` under the probe's face, and the columns are centred on it.

    Attributes:
        surface_m: The depth of the lung's surface in each column, finer than a cell.
        remake: Gives the anatomy of other settings and another seed, on the same grid and pleura.
        air_distance_m: The distance to the air, for smooth surfaces in 2-D, as in `Medium`.
        tile: A 3-D lung. `labels` then holds the air of the scan's plane, and the wall is the same in every
            plane.
    """

    cell_m: float
    labels: UInt8[np.ndarray, "depth x"]
    scatterers: Float[np.ndarray, "depth x"]  # relative change of density, at an unchanged speed
    tissues: tuple[Tissue, ...]  # for each `Label`, up to the last that the settings call for
    pleura_row: Integer[np.ndarray, " x"]  # the first row of lung, which may lie under the grid
    aeration_map: Shaped[np.ndarray, "map_depth map_x"]  # the share of air under the flattened pleura
    surface_m: Float[np.ndarray, " x"]
    settings: AnatomySettings
    remake: Callable[[AnatomySettings, int], "Anatomy"]
    effusion_rows: int = 0
    findings: Mapping[str, Float[np.ndarray, "2 x"]] = field(default_factory=dict)  # as in `Truth`
    air_distance_m: Float[np.ndarray, "fine_depth fine_x"] | None = None
    tile: Tile | None = None

    @property
    def x_m(self) -> Float[np.ndarray, " x"]:
        """Each column's lateral place."""
        return centred(len(self.pleura_row) // 2) * self.cell_m

    @property
    def pleura_depth_m(self) -> Float[np.ndarray, " x"]:
        """The depth of the lung's surface in each column."""
        return self.pleura_row * self.cell_m

    @property
    def wall_row(self) -> Integer[np.ndarray, " x"]:
        """The first row under the wall: of the effusion, or else of the lung."""
        return self.pleura_row - self.effusion_rows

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

    def truth(self) -> Truth:
        """The truth that a scan of it stores, across the aeration map's width."""
        rows, width = self.aeration_map.shape
        columns, middle = centred(width // 2), len(self.pleura_row) // 2
        inside = middle + np.clip(columns, -middle, middle)
        pleura_row = self.pleura_row[inside]
        wall_rows = np.arange(pleura_row.max() + rows)
        in_view = {name: depths_m[:, inside] for name, depths_m in self.findings.items()}
        return Truth(
            percent_aeration=self.percent_aeration,
            pleura_depth_m=float(self.pleura_depth_m[middle]),
            x_m=columns * self.cell_m,
            pleura_z_m=pleura_row * self.cell_m,
            aeration_map=self.aeration_map.astype(np.float32),
            below_pleura_m=np.arange(rows) * self.cell_m,
            wall_mask=wall_rows[:, None] < pleura_row,
            z_m=wall_rows * self.cell_m,
            findings={name: depths_m for name, depths_m in in_view.items() if depths_m.any()},
        )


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
    air_surfaces: Literal["smooth", "staircase"] = "staircase",
    tile_depth_m: float | None = None,
    place: Place | None = None,
    surface_seed: int | None = None,
) -> Anatomy:
    """Build a domain of at least `width_m` by `depth_m`. A larger one holds the same cells, and more.

    The aeration map, whose mean the settings give, spans `scanned_width_m` and 2.6 × `wavelength_m`.

    Args:
        air_surfaces: The default here is the paper's staircase. Scans use "smooth" by default.
        tile_depth_m: Make the lung in 3-D, as a tile of this depth.
        place: Put the probe at this place on another seed's 3-D lung, which several scans can share.
        surface_seed: A seed for the pleura's shape, in place of `seed`.

    >>> anatomy = make_anatomy(AnatomySettings(aeration_percent=40), seed=0, width_m=0.01, depth_m=0.02)
    >>> anatomy.labels.shape, round(anatomy.percent_aeration)
    ((812, 407), 40)
    """
    SettingsError.unless(seed >= 0, f"the seed is {seed}; it must not be negative")
    noise, surface_seed = Noise(seed), seed if surface_seed is None else surface_seed
    remake = partial(
        make_anatomy,
        cell_m=cell_m,
        width_m=width_m,
        depth_m=depth_m,
        scanned_width_m=scanned_width_m,
        wavelength_m=wavelength_m,
        lung_picture=lung_picture,
        wall_picture=wall_picture,
        air_surfaces=air_surfaces,
        tile_depth_m=tile_depth_m,
        surface_seed=surface_seed,
    )
    rows = np.arange(int(np.ceil(depth_m / cell_m)) + 1)
    columns = centred(int(np.ceil(width_m / 2 / cell_m)))
    x_m = columns * cell_m
    # The wall's layers and ribs follow the pleura, but not its roughness.
    wall_m, smooth_m = (
        _wall_depths(wall, surface_seed, x_m, wall_picture)
        for wall in (settings.wall, replace(settings.wall, pleura_roughness_m=0))
    )
    effusion_rows = round(settings.effusion_m / cell_m)
    frame = Frame(cell_m, wavelength_m, len(rows), wall_m + effusion_rows * cell_m, scanned_width_m)
    pleura_row, smooth_row = frame.pleura_row, np.rint(smooth_m / cell_m).astype(np.int32)
    wall_row = pleura_row - effusion_rows

    labels = np.empty((len(rows), len(columns)), np.uint8)
    wall = labels[: max(wall_row.max(), 1)]
    if wall_picture is None:
        wall[:] = wall_labels(settings.wall, noise.child("wall"), cell_m, len(wall), columns, smooth_row)
    else:
        wall[:] = PicturedWall(wall_picture).labels(rows[: len(wall)] * cell_m, x_m)
    findings = {}
    if settings.ribs.present:
        findings["ribs"] = rib_depths(settings.ribs, noise.child("ribs"), x_m, smooth_row * cell_m)
        top_row, end_row = np.rint(findings["ribs"] / cell_m)
        _fill(labels, top_row, end_row, Label.BONE)
    if effusion_rows:
        findings["effusion"] = np.stack([wall_row, pleura_row]) * cell_m
        _fill(labels, wall_row, pleura_row, Label.FLUID)
        visceral_rows = min(round(_VISCERAL_PLEURA_M / cell_m), effusion_rows // 2)
        _fill(labels, pleura_row - visceral_rows, pleura_row, Label.CONNECTIVE)
    if settings.wall.pleura_thickness_m >= _THICK_PLEURA_M and not (wall_picture or settings.wall.uniform):
        top_m = smooth_row * cell_m - settings.wall.pleura_thickness_m
        findings["thick_pleura"] = np.stack([top_m, wall_row * cell_m]).clip(0, wall_row * cell_m)

    if tile_depth_m is not None:
        SettingsError.unless(air_surfaces == "smooth", 'a 3-D lung needs air_surfaces = "smooth"')
        air = tiled_air(settings, seed, frame, lung_picture, tile_depth_m, place)
    else:
        air = (smooth_air if air_surfaces == "smooth" else staircase_air)(settings, seed, frame, lung_picture)
    labels[rows[:, None] >= pleura_row] = Label.LUNG
    lung_m = np.maximum(len(rows) - pleura_row, len(air.aeration_map)) * cell_m
    for name, reach_m in _lung_findings(air, settings.aeration_percent, lung_m).items():
        findings[name] = (pleura_row * cell_m + [0 * reach_m, reach_m]) * (reach_m > 0)
    if air.pockets.broken_share and not wall_picture:  # the membrane is gone there, and so is its echo
        membrane_m = _VISCERAL_PLEURA_M if effusion_rows else settings.wall.pleura_thickness_m
        gone_rows = np.ceil(membrane_m / cell_m) * findings["broken_pleura"].any(axis=0)
        _fill(labels, pleura_row - gone_rows, pleura_row, Label.LUNG)
    labels[air.cells] = Label.AIR

    # Solvers size their step by the fastest tissue listed, so bone is listed only where there are ribs.
    last = Label.BONE if settings.ribs.present else Label.FLUID if effusion_rows else Label.AIR
    varied = settings.tissues.varied(settings.tissue_spread, noise.child("tissues").generator().random)
    tissues = varied.table()[: last + 1]
    speckle = np.array([tissue.speckle for tissue in tissues], np.float32)
    speckle[Label.AIR] = 0
    if settings.wall.uniform and wall_picture is None:
        speckle[Label.MUSCLE] = 0
    cell_sites = cell_m / wavelength_m * SITES_A_WAVELENGTH if air_surfaces == "smooth" else 1.0
    scatterers = scatterers_of(noise.child("speckle"), labels, speckle, cell_sites)
    if settings.wall.pleura_roughness_m and "thick_pleura" in findings:
        top_row, end_row = np.rint(findings["thick_pleura"] / cell_m)
        scatterers[_between(len(rows), top_row, end_row)] *= _INFLAMED_SPECKLE
    held = {name: depths_m for name, depths_m in findings.items() if depths_m.any()}
    return Anatomy(
        cell_m,
        labels,
        scatterers,
        tissues,
        pleura_row,
        air.aeration_map,
        frame.surface_m,
        settings,
        remake,
        effusion_rows,
        held,
        air.distance_m,
        air.tile,
    )


def pleura_depths(
    settings: AnatomySettings, seed: int, x_m: Float[np.ndarray, " x"], wall_picture: Picture | None = None
) -> Float[np.ndarray, " x"]:
    """Where `make_anatomy` will put the lung's surface, to a cell: enough to size a domain first."""
    return _wall_depths(settings.wall, seed, x_m, wall_picture) + settings.effusion_m


def _wall_depths(
    wall: WallSettings, seed: int, x_m: Float[np.ndarray, " x"], wall_picture: Picture | None
) -> Float[np.ndarray, " x"]:
    if wall_picture is not None:
        return PicturedWall(wall_picture).pleura_profile(x_m)
    return pleura_profile(wall, Noise(seed).child("pleura"), x_m)


def _fill(labels: np.ndarray, top_row: np.ndarray, end_row: np.ndarray, label: Label) -> None:
    labels[_between(len(labels), top_row, end_row)] = label


def _between(rows: int, top_row: np.ndarray, end_row: np.ndarray) -> Bool[np.ndarray, "depth x"]:
    row = np.arange(rows)[:, None]
    return (row >= top_row) & (row < end_row)


def _lung_findings(
    air: Air, percent: float | None, lung_m: Float[np.ndarray, " x"]
) -> dict[str, Float[np.ndarray, " x"]]:
    """How far under the pleura each finding reaches, in a lung of which `lung_m` is on the grid."""
    lung, x_m = air.pockets, air.pockets_x_m
    # The last patch at a place decides what lies just under the pleura.
    percents, reach_m = np.full(len(x_m), np.nan if percent is None else float(percent)), lung_m.copy()
    for patch in lung.patches:
        inside = patch.depths_m(x_m) > 0
        percents[inside], reach_m[inside] = patch.aeration_percent, patch.depths_m(x_m)[inside]
    return {
        "consolidation": reach_m * (percents <= CONSOLIDATED_PERCENT),
        "pneumothorax": reach_m * (percents == 100),
        "broken_pleura": lung.break_depths_m(x_m),
    }
