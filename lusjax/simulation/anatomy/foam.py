"""Alveolar foams in their healthy state, in 2-D and 3-D, as a distance to their surfaces."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import reduce
from math import prod
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from lusjax.errors import SettingsError
from lusjax.settings import between, checked
from lusjax.simulation.noise import Noise, Points, along

FoamModel = Literal["voronoi", "round", "field", "bubbles"]

_BLOCK_POINTS = 200_000  # keeps the temporaries in the processor's cache
_LEAST_BLOCK_ROWS = 8  # fewer would not repay the work on the lattice's own rows
_BLOB_MARGIN = 0.3  # of their spacing: how far around a duct or a vessel its distance is worked out


@checked
class FoamSettings:
    """The alveolar foam of a healthy lung.

    Its two sizes are median linear intercepts, before vessels, ducts and thick septa are added.

    Attributes:
        model: `voronoi` has polygons with uneven walls, and `round` discs that flatten where they touch.
            `field` is a maze along the zeros of a random field. `bubbles` has overlapping discs, which leave
            islands of tissue.
        alveolus_m, septum_m: The sizes of the air spaces and of their walls.
        clumping: How unevenly the walls thicken as air is lost: the spread of the logarithm of their growth.
            The default leaves tissue as far from air as in real sections. The staircase ignores it.
    """

    model: FoamModel = "voronoi"
    alveolus_m: Annotated[float, between(30e-6, 500e-6)] = 94e-6
    septum_m: Annotated[float, between(2e-6, 500e-6)] = 16.5e-6
    elongation: Annotated[float, between(0.4, 2.5)] = 1.0  # an alveolus's width over its height
    vessels: Annotated[float, between(0, 0.1)] = 0.0  # share of the area
    ducts: Annotated[float, between(0, 0.25)] = 0.0  # share of the area
    thick_septa: Annotated[float, between(0, 0.1)] = 0.0  # share of the area
    clumping: Annotated[float, between(0, 2)] = 1.5

    def __post_init__(self) -> None:
        SettingsError.unless(
            self.septum_m <= self.alveolus_m,
            f"septum_m is {self.septum_m:g}; it must be from 2e-06 to {self.alveolus_m:g}",
        )


class Alveoli(NamedTuple):
    """The alveolus that each point belongs to, walls included.

    Attributes:
        draw: Its own random number, from 0 to 1.
        inset: How far the point lies within it.
    """

    draw: np.ndarray
    inset: np.ndarray


def foam_distance_m(settings: FoamSettings, noise: Noise, points: Points) -> Float[np.ndarray, "depth *y x"]:
    """Roughly how far each point is from a surface, negative in air. Only its zeros are exact."""
    places, septum = _in_alveoli(settings, points), _septum(settings, len(points.axes))
    model, pitch = _MODELS[settings.model], _pitch(settings, len(points.axes))
    blocks = (model(noise.child("alveoli"), block, pitch, septum) for block in _in_blocks(places))
    distance_m = settings.alveolus_m * np.concatenate(list(blocks))
    if settings.ducts:
        ducts = _blobs(noise.child("ducts"), places.over(8), settings.ducts)
        np.minimum(distance_m, 8 * settings.alveolus_m * ducts, out=distance_m)
    if settings.thick_septa:
        septa = 1.3 * settings.thick_septa - np.abs(noise.child("septa").field(points.over(1e-3)))
        np.maximum(distance_m, 1e-3 * septa, out=distance_m)
    if settings.vessels:
        vessels = _blobs(noise.child("vessels"), points.over(1.5e-3), settings.vessels)
        np.maximum(distance_m, -1.5e-3 * vessels, out=distance_m)
    return distance_m


def foam_air(
    settings: FoamSettings, noise: Noise, z_m: Float[np.ndarray, " depth"], x_m: Float[np.ndarray, " x"]
) -> Bool[np.ndarray, "depth x"]:
    """Whether each point is in air."""
    return foam_distance_m(settings, noise, Points((z_m, x_m))) < 0


def alveoli(settings: FoamSettings, noise: Noise, points: Points) -> Alveoli:
    """Each point's alveolus, with `inset` in metres. An open foam is divided into polygons of that size."""
    closed = settings if settings.model == "round" else replace(settings, model="voronoi")
    pitch, noise, found = _pitch(closed, len(points.axes)), noise.child("alveoli"), []
    for block in _in_blocks(_in_alveoli(settings, points).over(pitch)):
        first, second, draw = np.full((3, *block.shape), np.inf, np.float32)
        for distance, size, own in _neighbours(noise, block, "size", "flooding"):
            if closed.model == "round":
                distance /= _disc_radius(size)
            np.copyto(draw, own, where=distance < first)
            _keep_two_least(first, second, distance)
        found.append((draw, (second - first) * (pitch * settings.alveolus_m / 2)))
    return Alveoli(*map(np.concatenate, zip(*found, strict=True)))


def foam_like(section: Bool[np.ndarray, "depth x"], pixel_m: float) -> FoamSettings:
    """The foam whose sections have this one's median intercepts, elongation and spread of sizes."""
    air, walls = linear_intercepts(section), linear_intercepts(~section)
    SettingsError.unless(
        min(len(air), len(walls)) >= 100, "the lung picture shows too few alveoli to measure"
    )
    low, alveolus_m, high = np.quantile(air, (0.25, 0.5, 0.75)) * pixel_m
    down, across = (np.count_nonzero(np.diff(section, axis=axis)) for axis in (0, 1))
    return FoamSettings(
        min(_QUARTILE_RATIOS, key=lambda model: abs(_QUARTILE_RATIOS[model] - high / low)),
        alveolus_m,
        min(float(np.median(walls)) * pixel_m, alveolus_m),
        elongation=float(np.clip(down / across, 0.4, 2.5)),
    )


def linear_intercepts(mask: Bool[np.ndarray, "depth x"]) -> np.ndarray:
    """The length in cells of each run of `mask` along rows and columns, but for those that the edge cuts."""
    lengths = []
    for lines in (mask, mask.T):
        line, place = np.nonzero(lines[:, 1:] != lines[:, :-1])
        whole = (line[1:] == line[:-1]) & lines[line[:-1], place[:-1] + 1]
        lengths.append(np.diff(place)[whole])
    return np.concatenate(lengths)


# The models work in units of the median air intercept. Their constants set the two medians.


def _voronoi(noise: Noise, places: Points, pitch: float, septum: float) -> np.ndarray:
    """Polygons, whose walls vary in thickness."""
    first, second = _two_least(distance for (distance,) in _neighbours(noise, places.over(pitch)))
    unevenness = np.exp(0.6 * noise.child("thickness").field(places.over(0.7)))
    return (0.65 * septum * unevenness - (second - first) * pitch) / 2


def _round(noise: Noise, places: Points, pitch: float, septum: float) -> np.ndarray:
    """Discs of many sizes, which flatten where they press on each other and leave tissue in the corners."""
    discs = _neighbours(noise, places.over(pitch), "size")
    first, second = _two_least(distance / _disc_radius(size) for distance, size in discs)
    return _disc_radius(0.5) * np.maximum(
        (first - 0.95) * pitch, (0.8 * septum - (second - first) * pitch) / 2
    )


def _field(noise: Noise, places: Points, pitch: float, septum: float) -> np.ndarray:
    """A maze, whose walls follow the zeros of a random field."""
    return 0.76 * septum - np.abs(noise.field(places.over(pitch))) * pitch


def _bubbles(noise: Noise, places: Points, pitch: float, septum: float) -> np.ndarray:
    """Overlapping discs: open air spaces between islands of tissue."""
    discs = _neighbours(noise, places.over(pitch), "size")
    first = reduce(np.minimum, (distance / (0.7 + 0.6 * size) for distance, size in discs))
    radius = {2: 0.45 * septum**-0.18, 3: 0.54 * septum**-0.13}[len(places.axes)]
    return (first - radius) * pitch


_MODELS: dict[str, Callable[[Noise, Points, float, float], np.ndarray]] = {
    "voronoi": _voronoi,
    "round": _round,
    "field": _field,
    "bubbles": _bubbles,
}
_QUARTILE_RATIOS: dict[FoamModel, float] = {"voronoi": 2.0, "round": 1.9, "field": 2.6}  # of air's intercepts
# The spacing of each model's lattice with no septum, its growth with the septum, and its stretch in 3-D.
_PITCHES = {
    "voronoi": (1.27, 0.65, 1.19),
    "round": (1.29, 0.55, 1.14),
    "field": (0.5, 0.4, 1.0),
    "bubbles": (0.28, 1.8, 1.13),
}


def _pitch(settings: FoamSettings, dimensions: int) -> float:
    least, growth, stretch = _PITCHES[settings.model]
    return (least + growth * _septum(settings, dimensions)) * stretch ** (dimensions - 2)


def _septum(settings: FoamSettings, dimensions: int) -> float:
    """A section cuts a 3-D foam's walls at a slant, so they are thinner than they look in it."""
    return (
        settings.septum_m
        / settings.alveolus_m
        * (0.77 if dimensions == 3 and settings.model != "field" else 1)
    )


def _disc_radius(size: Any) -> Any:
    return 0.55 + 0.35 * size


def _in_alveoli(settings: FoamSettings, points: Points) -> Points:
    stretch, across = settings.elongation**0.5, len(points.axes) - 1
    return points.over(settings.alveolus_m / stretch, *[settings.alveolus_m * stretch] * across)


def _in_blocks(points: Points) -> Iterator[Points]:
    depths, *across = points.axes
    rows = max(_BLOCK_POINTS * len(depths) // prod(points.shape), _LEAST_BLOCK_ROWS)
    return (
        points._replace(axes=(some, *across)) for some in np.split(depths, range(rows, len(depths), rows))
    )


def _blobs(noise: Noise, points: Points, share: float) -> np.ndarray:
    """The distance to scattered balls of many sizes that cover `share` of space. Far from them, infinity."""
    points, dimensions = points.on_lattice(), len(points.axes)
    scale = (share / {2: np.pi * 13 / 12, 3: np.pi * 5 / 3}[dimensions]) ** (1 / dimensions)
    knots, (*offsets, sizes) = _centres(noise, points, "size")
    distance = np.full(points.shape, np.inf, np.float32)
    for index in np.ndindex(sizes.shape):
        radius, box, squared = scale * (0.5 + sizes[index]), [], np.float32(0)
        for axis, places in enumerate(points.axes):
            centre, reach = knots[axis][index[axis]] + offsets[axis][index], radius + _BLOB_MARGIN
            box.append(slice(*np.searchsorted(places, (centre - reach, centre + reach))))
            squared = squared + along(axis, (places[box[-1]] - centre).astype(np.float32), dimensions) ** 2
        around = np.sqrt(squared) - np.float32(radius)
        near = distance[tuple(box)]
        np.minimum(near, around, out=near, where=around < _BLOB_MARGIN)
    return distance


def _centres(noise: Noise, points: Points, *draws: str) -> tuple[list[np.ndarray], np.ndarray]:
    """The unit boxes around `points`; and where in each its centre lies, followed by its `draws`."""
    knots = [
        np.arange(np.floor(places[0]) - 1, np.floor(places[-1]) + 2).astype(int) for places in points.axes
    ]
    names = *{2: "zx", 3: "zyx"}[len(knots)], *draws
    return knots, np.stack([noise.child(name).uniform(*points.wrapped(knots)) for name in names])


def _neighbours(noise: Noise, points: Points, *draws: str) -> Iterator[tuple[np.ndarray, ...]]:
    """With a random centre in each unit box: the distance to each of the 9 or 27 nearest, and its `draws`."""
    points, dimensions = points.on_lattice(), len(points.axes)
    knots, centres = _centres(noise, points, *draws)
    boxes = [np.floor(places).astype(int) - each[0] for places, each in zip(points.axes, knots, strict=True)]
    inside = [
        along(axis, (places % 1).astype(np.float32), dimensions) for axis, places in enumerate(points.axes)
    ]

    def visit(axis: int, values: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """Expand boxes to points along x first, so that most work is done while the arrays are small.

        The rows of `values` are the `draws`, the offsets along the axes still to come, and the squared
        distance.
        """
        for step in (-1, 0, 1):
            taken = values.take(boxes[axis] + step, axis + 1)
            squared = taken[-2]
            squared += step - inside[axis]
            squared *= squared
            squared += taken[-1]
            yield from visit(axis - 1, taken[:-1]) if axis else [(np.sqrt(squared, out=squared), *taken[:-2])]

    offsets, drawn = np.split(centres, [dimensions])
    return visit(dimensions - 1, np.concatenate([drawn, offsets, np.zeros_like(offsets[:1])]))


def _two_least(arrays: Iterator[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    first = next(arrays)
    second = np.full_like(first, np.inf)
    for array in arrays:
        _keep_two_least(first, second, array)
    return first, second


def _keep_two_least(first: np.ndarray, second: np.ndarray, array: np.ndarray) -> None:
    np.minimum(second, np.maximum(first, array), out=second)
    np.minimum(first, array, out=first)
