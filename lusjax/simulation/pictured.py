"""Anatomy from users' pictures. Columns slide up or down to flatten a surface, and mirror images tile.

A picture that is narrower than the domain is tiled with its mirror image.

A section loses the blank slide around it: air at least 0.4 mm wide that reaches the picture's edge. Each
column slides up until the pleura is flat, and the thinner columns at the ends are cut off. So is the
section's own pleura, up to 200 µm of rows with little air, since the wall has one. The section is then tiled
in depth, without its top 200 µm, and bent to the wall's pleura.

Each column of a wall slides up until its skin touches the probe. Its thickness, smoothed over about 3 pixels,
is the pleura's depth there. Background inside the wall is water, and a detached speck under 1% of the wall's
area is dropped.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, UInt8
from scipy import ndimage

from lusjax.errors import LusjaxError, SettingsError
from lusjax.simulation.noise import Points, linear_weights, mixed

_SURFACE_M = 200e-6  # the pleura and the alveoli on it, which tiling in depth must not repeat
_ROUGHNESS_M = 25e-6  # how far a pleura may stray from its neighbours' depth
_BLANK_M = 400e-6  # a square of air this wide is no alveolus
_MOST_COLOURS = 4
_SPECK_SHARE = 0.01  # of the largest piece of a wall picture


class Picture(NamedTuple):
    """Pixels [row, column], with the probe's side at the top: true in air for a lung, labels for a wall.

    A lung may also be a stack of [page, row, column], whose pages are `pixel_m` apart.

    `start_m` is the point of a lung's picture that lies under the probe's middle, at the wall's pleura: how
    far it is under the section's surface, and to the right of its middle.
    """

    pixels: np.ndarray
    pixel_m: float
    start_m: tuple[float, float] = (0.0, 0.0)

    @property
    def is_stack(self) -> bool:
        """Whether it has pages. The colour channels of one picture do not count."""
        return self.pixels.ndim == 3 and min(self.pixels.shape) > _MOST_COLOURS


class PicturedLung:
    """A histology section. The blank slide around it is dropped, and so is its pleura: the wall has one."""

    def __init__(self, picture: Picture) -> None:
        self._air, self._pixel_m, self._start_m = picture
        SettingsError.unless(
            self._air.dtype == bool, f"the lung picture is {self._air.dtype}; it must be bool, true in air"
        )
        _check(picture, ~self._air, "lung")
        occupied = np.flatnonzero(~self._air.all(axis=0))
        self._air = self._air[:, occupied[0] : occupied[-1] + 1]
        self._top = _surface(self._air, self._pixel_m)
        thickness = np.maximum(_slide_under(self._air, self._top, self._pixel_m) - self._top, 1)
        self._columns = np.flatnonzero(thickness >= np.average(thickness, weights=thickness) / 2)
        self._height = thickness[self._columns].min()
        middle = np.linspace(0.4, 0.6, 9)[:, None] * self._height
        usual_air = self._rows(middle.astype(int)).mean()
        if not usual_air:
            raise LusjaxError("the lung picture shows no air (green of 0.8 or more) within its tissue")
        top_rows = self._rows(np.arange(self._surface_rows() + 1)[:, None])
        pleura_rows = np.argmax(top_rows.mean(axis=1) >= usual_air / 2)
        self._top, self._height = self._top + pleura_rows, self._height - pleura_rows

    def __call__(
        self, z_m: Float[np.ndarray, " depth"], x_m: Float[np.ndarray, " x"]
    ) -> Bool[np.ndarray, "depth x"]:
        """Whether there is air at these depths under the pleura and lateral places."""
        z_m, x_m = z_m + self._start_m[0], x_m + self._start_m[1]
        column = self._columns[_across(x_m / self._pixel_m, len(self._columns))]
        row = np.floor(np.abs(z_m) / self._pixel_m + 0.5).astype(int)
        surface = self._surface_rows()
        row = np.where(row < surface, row, surface + _mirror(row - surface, self._height - surface))
        return self._air[row[:, None] + self._top[column][None, :], column[None, :]]

    @property
    def flattened(self) -> Bool[np.ndarray, "depth x"]:
        """The lung alone, from its surface down."""
        return self._rows(np.arange(self._height)[:, None])

    def distance_m(self, points: Points) -> Float[np.ndarray, "depth x"]:
        """How far these points are from a surface, negative in air."""
        z, x = (
            (places_m + start_m) / self._pixel_m
            for places_m, start_m in zip(points.axes, self._start_m, strict=True)
        )
        return _interpolated(self._distance_m, z, (x,), self._surface_rows())

    @cached_property
    def _distance_m(self) -> Float[np.ndarray, "depth x"]:
        return _signed_distance(self.flattened) * np.float32(self._pixel_m)

    def _rows(self, under_top: np.ndarray) -> Bool[np.ndarray, "row column"]:
        return self._air[self._top[self._columns] + under_top, self._columns]

    def _surface_rows(self) -> int:
        return min(round(_SURFACE_M / self._pixel_m), self._height // 2)


class PicturedStack:
    """A micro-CT stack, cropped to lung at its sides and its bottom. Its pleura is flattened and cut off."""

    def __init__(self, picture: Picture) -> None:
        self._pixel_m, pages = picture.pixel_m, picture.pixels
        SettingsError.unless(
            pages.dtype == bool, f"the lung picture is {pages.dtype}; it must be bool, true in air"
        )
        _check(picture, ~np.asarray(pages.all(axis=0)), "lung")
        top = np.stack([_surface(page, self._pixel_m) for page in pages])
        rows = np.arange(pages.shape[1] - top.max())[:, None, None]
        air = np.take_along_axis(pages.swapaxes(0, 1), top + rows, axis=0)
        shares = air.mean(axis=(1, 2))
        air = air[np.argmax(shares >= np.median(shares) / 2) :]
        LusjaxError.unless(air.any() and len(air) > 1, "the lung picture shows no air within its tissue")
        self._distance_m = _signed_distance(air) * np.float32(self._pixel_m)
        LusjaxError.unless(
            self._distance_m.min() > -_BLANK_M,
            "the stack holds air that is too wide to be lung; crop it to the lung at its sides and bottom",
        )

    def distance_m(self, points: Points) -> Float[np.ndarray, "depth y x"]:
        """How far these points are from a surface, negative in air. It repeats as `points` do."""
        z_m, *across_m = points.axes
        places = [
            (each + p / 2) % p - p / 2
            for each, p in zip(across_m, map(np.asarray, points.periods[1:]), strict=True)
        ]
        return _interpolated(
            self._distance_m, z_m / self._pixel_m, [each / self._pixel_m for each in places], 0
        )


class PicturedWall:
    """A segmented chest wall, with its skin pressed flat against the probe. Stray specks are dropped."""

    def __init__(self, picture: Picture) -> None:
        labels, self._pixel_m, _ = picture
        SettingsError.unless(
            np.isin(labels, range(4)).all(), "the wall picture must hold only the labels 0 to 3"
        )
        _check(picture, labels > 0, "wall")
        pieces, _ = ndimage.label(labels > 0, np.ones((3, 3)))
        sizes = np.bincount(pieces.ravel())
        labels = labels * (sizes >= _SPECK_SHARE * sizes[1:].max())[pieces]
        labels = labels[:, labels.any(axis=0)]
        top = (labels > 0).argmax(axis=0)
        thickness = len(labels) - (labels[::-1] > 0).argmax(axis=0) - top
        whole = thickness >= np.median(thickness) / 4  # not the ragged ends
        self._labels, self._top, self._thickness = labels[:, whole], top[whole], thickness[whole]
        median_m = np.median(self._thickness) * self._pixel_m
        SettingsError.unless(
            0.002 <= median_m <= 0.06,
            f"the wall picture is {1e3 * median_m:.3g} mm thick at {1e6 * self._pixel_m:g} µm a pixel; "
            "it must be from 2 to 60 mm",
        )

    def pleura_profile(self, x_m: Float[np.ndarray, " x"]) -> Float[np.ndarray, " x"]:
        """The wall's thickness, smoothed so that the pixels' steps do not scatter."""
        smooth = ndimage.gaussian_filter1d(self._thickness.astype(float), 1.5)
        place = x_m / self._pixel_m + (len(smooth) - 1) / 2
        return self._pixel_m * ndimage.map_coordinates(smooth, [place], order=1, mode="reflect")

    def labels(
        self, z_m: Float[np.ndarray, " depth"], x_m: Float[np.ndarray, " x"]
    ) -> UInt8[np.ndarray, "depth x"]:
        """The nearest pixel's `Label`. Each column's last tissue continues downwards."""
        column = _across(x_m / self._pixel_m, len(self._top))
        row = np.minimum((z_m / self._pixel_m).astype(int)[:, None], self._thickness[column][None, :] - 1)
        return self._labels[row + self._top[column][None, :], column[None, :]].astype(np.uint8)


def _surface(air: np.ndarray, pixel_m: float) -> np.ndarray:
    """Each column's first row of tissue. Over dust on the slide or a gap in the pleura, its neighbours'."""
    first = air.argmin(axis=0)
    around = ndimage.median_filter(first, min(round(0.5e-3 / pixel_m), len(first)) | 1, mode="nearest")
    return np.where(np.abs(first - around) * pixel_m < _ROUGHNESS_M, first, around)


def _slide_under(air: np.ndarray, top: np.ndarray, pixel_m: float) -> np.ndarray:
    """Each column's first row of blank slide under `top`: wide air that reaches the picture's edge."""
    stride = max(int(10e-6 / pixel_m), 1)
    side = max(round(_BLANK_M / pixel_m / stride), 3) | 1
    framed = np.pad(air[::stride, ::stride], side, constant_values=True)
    spaces, _ = ndimage.label(ndimage.grey_opening(framed, size=side))
    blank = spaces[side:, side:-side] == spaces[0, 0]
    blank &= stride * np.arange(len(blank))[:, None] >= top[None, ::stride] + _ROUGHNESS_M / pixel_m
    blank[-1] = True
    return np.minimum(stride * blank.argmax(axis=0), len(air)).repeat(stride)[: len(top)]


def _check(picture: Picture, tissue: np.ndarray, name: str) -> None:
    SettingsError.unless(
        tissue.ndim == 2, f"the {name} picture's shape is {tissue.shape}; it must be [row, column]"
    )
    pixel_um = 1e6 * picture.pixel_m
    SettingsError.unless(
        0.05 <= pixel_um <= 2000, f"the {name} picture's pixel is {pixel_um:g} µm; it must be 0.05 to 2000"
    )
    if not tissue.any():
        raise LusjaxError(f"the {name} picture shows no tissue")


def _signed_distance(air: np.ndarray) -> np.ndarray:
    """In pixels, to surfaces that lie half way between them."""
    edge = np.zeros(air.shape, bool)
    for axis in range(air.ndim):
        here, change = edge.swapaxes(0, axis), np.diff(air.swapaxes(0, axis), axis=0)
        here[1:] |= change
        here[:-1] |= change
    return (np.where(air, -1, 1) * (ndimage.distance_transform_edt(~edge) + 0.5)).astype(np.float32)


def _interpolated(
    values: np.ndarray, z: np.ndarray, across: Sequence[np.ndarray], surface_rows: int
) -> np.ndarray:
    """At pixels under the top and from the middle. Mirror images tile, but for the `surface_rows`."""

    def folded(places: np.ndarray, size: int) -> np.ndarray:
        return (size - np.abs((places + 0.5) % (2 * size) - size) - 0.5).clip(0, size - 1)

    z = np.abs(z)
    rows = np.where(z < surface_rows, z, surface_rows + folded(z - surface_rows, len(values) - surface_rows))
    others = (
        folded(each + size / 2 - 0.5, size) for each, size in zip(across, values.shape[1:], strict=True)
    )
    return mixed([linear_weights(*each) for each in zip((rows, *others), values.shape, strict=True)], values)


def _across(x: np.ndarray, width: int) -> np.ndarray:
    return _mirror(np.floor(x + width / 2).astype(int), width)


def _mirror(index: np.ndarray, size: int) -> np.ndarray:
    index = index % (2 * size)
    return np.minimum(index, 2 * size - 1 - index)
